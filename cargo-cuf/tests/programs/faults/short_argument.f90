real :: a(4)
call clear(a(3), 3)
contains
subroutine clear(b, n)
  real :: b(n)  ! fault: `b` is declared with 3 elements, but its argument has only 2
  b = 0
end subroutine
end
