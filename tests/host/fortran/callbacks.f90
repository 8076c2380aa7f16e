module callbacks
  use iso_c_binding
  implicit none
  private
  public :: twice, through_rust

  integer :: calls = 0

  abstract interface
    real(c_double) function curve(x) bind(c)
      import
      real(c_double), value :: x
    end function
  end interface

contains

  real(8) function twice(f, x)
    procedure(curve) :: f
    real(8), intent(in) :: x
    calls = calls + 1
    twice = f(f(x))
  end function

  integer function through_rust(n)
    integer, intent(in) :: n
    interface
      integer(c_int) function from_rust(n) bind(c)
        import
        integer(c_int), value :: n
      end function
    end interface
    calls = calls + 1
    through_rust = from_rust(n)
  end function

end module
