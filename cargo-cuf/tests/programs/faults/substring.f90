character(4) :: word
n = 5
word(2:n) = 'x'  ! fault: substring 2:5 of `word` is outside its length 4
end
