! A scalar argument of an elemental function has the value from before the assignment, even if it is part of the target.
module vectors
  implicit none
  type vector
    real :: x, y
  end type
  interface operator(/)
    module procedure scaled
  end interface
contains
  elemental integer function plus(a, b)
    integer, intent(in) :: a, b
    plus = a + b
  end function

  elemental type(vector) function scaled(v, by)
    type(vector), intent(in) :: v
    real, intent(in) :: by
    scaled = vector(v%x/by, v%y/by)
  end function
end module

program elemental_scalars
  use vectors
  implicit none
  integer :: a(4)
  integer, allocatable :: b(:)
  type(vector) :: v(2)

  a = [1, 2, 3, 4]
  a = plus(a, a(1))
  if (any(a /= [2, 3, 4, 5])) error stop 1
  a(:3) = a(2:) + plus([0, 0, 0], a(1))
  if (any(a /= [5, 6, 7, 5])) error stop 2
  where (plus(a, a(1)) < 12) a = 20
  if (any(a /= [20, 20, 7, 20])) error stop 3
  associate (first => a(1))
    where (a > 7) a = plus(a, first)
  end associate
  if (any(a /= [40, 40, 7, 40])) error stop 4
  b = [1, 2, 3]
  b = plus(b, b(1))
  if (any(b /= [2, 3, 4])) error stop 5
  v = [vector(2, 4), vector(6, 8)]
  v = v/v(1)%x
  if (any(v%x /= [1, 3]) .or. any(v%y /= [2, 4])) error stop 6
end program
