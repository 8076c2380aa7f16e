!> Newton's method for systems of nonlinear equations.
module newton
  use iso_c_binding, only: c_double, c_int
  implicit none
  private
  public :: solve

  abstract interface
    subroutine equations(n, x, residual) bind(c)
      import
      integer(c_int), value :: n
      real(c_double), intent(in) :: x(n)
      real(c_double), intent(out) :: residual(n)
    end subroutine
  end interface

contains

  !> Finds a root of `f`, and gives the number of steps that it took.
  integer function solve(f, x, tolerance) result(steps)
    procedure(equations) :: f        !< gives the residual at a point
    real(8), intent(inout) :: x(:)   !< a first guess, and then the root
    real(8), intent(in) :: tolerance !< for the norm of the residual
    real(8) :: residual(size(x)), jacobian(size(x), size(x))
    integer :: pivots(size(x)), n, info
    external :: dgesv

    n = size(x)
    do steps = 0, 50
      call f(n, x, residual)
      if (norm2(residual) <= tolerance) return
      call differentiate()
      call dgesv(n, 1, jacobian, n, pivots, residual, n, info)
      if (info /= 0) error stop 'the Jacobian is singular'
      x = x - residual
    end do
    error stop 'no root was found'

  contains

    subroutine differentiate()
      real(8) :: moved(n), h
      integer :: j
      do j = 1, n
        h = sqrt(epsilon(h))*max(abs(x(j)), 1d0)
        moved = x
        moved(j) = x(j) + h
        call f(n, moved, jacobian(:,j))
        jacobian(:,j) = (jacobian(:,j) - residual)/h
      end do
    end subroutine

  end function

end module
