!> A derived type with operators, in a file that is compiled before those that use it.
module vectors
  implicit none
  private
  public :: vec, operator(+), operator(*), operator(.cross.), assignment(=), length, origin

  type vec
    real(8) :: x = 0, y = 0, z = 0
  end type
  type(vec), parameter :: origin = vec(1, 2, 3)

  interface operator(+)
    module procedure add
  end interface
  interface operator(*)
    module procedure scale_by
  end interface
  interface operator(.cross.)
    module procedure cross
  end interface
  interface assignment(=)
    module procedure from_array
  end interface
  interface length
    module procedure vec_length, integer_length
  end interface
contains
  attributes(host, device) elemental type(vec) function add(a, b)
    type(vec), intent(in) :: a, b
    add = vec(a%x + b%x, a%y + b%y, a%z + b%z)
  end function

  attributes(device) type(vec) function scale_by(s, a)
    real(8), intent(in) :: s
    type(vec), intent(in) :: a
    scale_by = vec(z=s*a%z, y=s*a%y, x=s*a%x)
  end function

  attributes(device) function cross(a, b) result(c)
    type(vec), intent(in) :: a, b
    type(vec) :: c
    c%x = a%y*b%z - a%z*b%y
    c%y = a%z*b%x - a%x*b%z
    c%z = a%x*b%y - a%y*b%x
  end function

  attributes(device) subroutine from_array(a, parts)
    type(vec), intent(out) :: a
    integer, intent(in) :: parts(2)
    a%x = parts(1)
    a%y = parts(2)
  end subroutine

  attributes(device) real(8) function vec_length(a)
    type(vec), value :: a
    vec_length = sqrt(a%x**2 + a%y**2 + a%z**2)
  end function

  attributes(device) integer function integer_length(k)
    integer, value :: k
    integer_length = bit_size(k) - leadz(k)
  end function
end module
