! Runge-Kutta steps written with operators on types that own arrays, and derivatives by dual numbers.
module states
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  type :: field
    character(:), allocatable :: name
    real(dp), allocatable :: values(:)
  contains
    procedure :: add, multiply, slope, curvature
    procedure, pass(a) :: scale
    generic :: operator(+) => add
    generic :: operator(*) => multiply, scale
  end type
  type :: snapshot
    real(dp) :: time
    type(field) :: state
  end type
contains
  function add(a, b) result(c)
    class(field), intent(in) :: a, b
    type(field) :: c
    c%values = a%values + b%values
  end function

  function multiply(a, b) result(c)
    class(field), intent(in) :: a, b
    type(field) :: c
    c%values = a%values*b%values
  end function

  function scale(s, a) result(c)
    real(dp), intent(in) :: s
    class(field), intent(in) :: a
    type(field) :: c
    c%values = s*a%values
  end function

  function slope(a) result(c)
    class(field), intent(in) :: a
    type(field) :: c
    c = field('slope', (cshift(a%values, 1) - cshift(a%values, -1))/2)
  end function

  function curvature(a) result(c)
    class(field), intent(in) :: a
    type(field) :: c
    integer :: n
    n = size(a%values)
    allocate(c%values(n))
    c%values(2:n-1) = a%values(3:) - 2*a%values(2:n-1) + a%values(:n-2)
    c%values(1) = a%values(2) - 2*a%values(1) + a%values(n)
    c%values(n) = a%values(1) - 2*a%values(n) + a%values(n-1)
  end function

  function burgers(u) result(rate)
    type(field), intent(in) :: u
    type(field) :: rate
    rate = 0.4_dp*u%curvature() + (-1.0_dp)*(u*u%slope())
  end function

  subroutine runge_kutta(u, dt, rate)
    type(field), intent(inout) :: u
    real(dp), intent(in) :: dt
    procedure(burgers) :: rate
    type(field) :: k1, k2, k3, k4
    k1 = rate(u)
    k2 = rate(u + dt/2*k1)
    k3 = rate(u + dt/2*k2)
    k4 = rate(u + dt*k3)
    u = u + dt/6*(k1 + 2.0_dp*(k2 + k3) + k4)
  end subroutine
end module

module duals
  use states, only: dp
  implicit none
  type :: dual
    real(dp) :: value
    real(dp), allocatable :: gradient(:)
  end type
  interface operator(+)
    module procedure plus
  end interface
  interface operator(*)
    module procedure times
  end interface
contains
  elemental type(dual) function plus(a, b)
    type(dual), intent(in) :: a, b
    plus = dual(a%value + b%value, a%gradient + b%gradient)
  end function

  elemental type(dual) function times(a, b)
    type(dual), intent(in) :: a, b
    times = dual(a%value*b%value, a%gradient*b%value + a%value*b%gradient)
  end function
end module

program fields
  use states
  use duals
  implicit none
  integer, parameter :: n = 1000, unknowns = 12
  type(field) :: u
  type(snapshot), allocatable :: history(:), longer(:)
  type(dual) :: x(unknowns), total
  real(dp) :: steepest
  integer :: i, step
  u = field('velocity', [(sin(8*atan(1.0_dp)*i/n), i = 1, n)])
  allocate(history(0))
  do step = 1, 4000
    call runge_kutta(u, 0.05_dp, burgers)
    if (mod(step, 25) == 0) then
      allocate(longer(size(history) + 1))
      longer(:size(history)) = history
      longer(size(longer)) = snapshot(0.05_dp*step, u)
      call move_alloc(longer, history)
    end if
  end do
  steepest = 0
  do step = 1, 30000
    do i = 1, unknowns
      x(i)%value = u%values(1 + mod(i*step, n))
      x(i)%gradient = spread(0.0_dp, 1, unknowns)
      x(i)%gradient(i) = 1
    end do
    total = x(1)
    do i = 2, unknowns
      total = total*x(i) + x(i - 1)
    end do
    steepest = steepest + maxval(abs(total%gradient))
  end do
  print *, sum([(history(i)%time*norm2(history(i)%state%values), i = 1, size(history))]), steepest
end program
