real :: a(4), b(4)
n = 3
a(1:n) = b  ! fault: dimension 1 has 3 elements in `a` and 4 in the other
end
