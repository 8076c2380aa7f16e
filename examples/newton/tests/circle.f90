! A test in Fortran, which `cargo cuf test` runs: where a line meets the unit circle.
module curves
  use iso_c_binding
  implicit none
contains
  subroutine crossing(n, x, residual) bind(c)
    integer(c_int), value :: n
    real(c_double), intent(in) :: x(n)
    real(c_double), intent(out) :: residual(n)
    residual = [sum(x**2) - 1, x(1) - x(2)]
  end subroutine
end module

program circle
  use curves
  use newton
  implicit none
  real(8) :: x(2) = [1, 0]

  if (solve(crossing, x, 1d-12) > 10) error stop 'too slow'
  if (any(abs(x - sqrt(0.5d0)) > 1d-10)) error stop 'wrong root'
end program
