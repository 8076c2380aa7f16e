real, allocatable :: a(:)
allocate (a(1))
allocate (a(2))  ! fault: cannot allocate `a`, which is already allocated
end
