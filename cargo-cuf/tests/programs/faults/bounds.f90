integer, allocatable :: a(:)
allocate (a(0:2))
do i = 0, 3
  a(i) = i  ! fault: index 3 of `a` is outside its bounds 0:2
end do
end
