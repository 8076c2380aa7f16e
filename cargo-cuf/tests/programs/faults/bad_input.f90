character(3) :: line = 'abc'
read (line, *) number  ! fault: `number`
end
