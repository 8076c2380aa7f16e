! Poisson's equation by conjugate gradients, preconditioned with V-cycles over an array of levels.
module levels
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  type :: level
    integer :: n
    real(dp) :: h2
    real(dp), allocatable :: u(:,:), f(:,:), r(:,:)
  end type
  type :: sparse
    integer, allocatable :: first(:), column(:)
    real(dp), allocatable :: entry(:)
  contains
    procedure :: times
  end type
contains
  subroutine relax(g)
    type(level), intent(inout) :: g
    integer :: i, j
    do j = 1, g%n - 1
      do i = 1, g%n - 1
        g%r(i, j) = 0.2_dp*(g%u(i, j) + g%u(i-1, j) + g%u(i+1, j) + g%u(i, j-1) + g%u(i, j+1) + g%h2*g%f(i, j))
      end do
    end do
    g%u = g%r
  end subroutine

  recursive subroutine v_cycle(g)
    type(level), intent(inout) :: g(:)
    integer :: n
    n = g(1)%n
    g(1)%u = 0
    call relax(g(1))
    call relax(g(1))
    if (size(g) > 1) then
      associate (u => g(1)%u, r => g(1)%r, coarse => g(2), m => n/2)
        r(1:n-1, 1:n-1) = g(1)%f(1:n-1, 1:n-1) - (4*u(1:n-1, 1:n-1) - u(0:n-2, 1:n-1) - u(2:n, 1:n-1) &
                                                  - u(1:n-1, 0:n-2) - u(1:n-1, 2:n))/g(1)%h2
        coarse%f(1:m-1, 1:m-1) = (4*r(2:n-2:2, 2:n-2:2) &
          + 2*(r(1:n-3:2, 2:n-2:2) + r(3:n-1:2, 2:n-2:2) + r(2:n-2:2, 1:n-3:2) + r(2:n-2:2, 3:n-1:2)) &
          + r(1:n-3:2, 1:n-3:2) + r(3:n-1:2, 1:n-3:2) + r(1:n-3:2, 3:n-1:2) + r(3:n-1:2, 3:n-1:2))/16
        call v_cycle(g(2:))
        r(0:n:2, 0:n:2) = coarse%u
        r(1:n-1:2, 0:n:2) = (coarse%u(0:m-1, :) + coarse%u(1:m, :))/2
        r(:, 1:n-1:2) = (r(:, 0:n-2:2) + r(:, 2:n:2))/2
        u = u + r
      end associate
    end if
    call relax(g(1))
    call relax(g(1))
  end subroutine

  function laplacian(n) result(a)
    integer, intent(in) :: n
    type(sparse) :: a
    integer :: i, j, row, used
    logical :: inside(5)
    allocate(a%first(n*n + 1), a%column(5*n*n), a%entry(5*n*n))
    used = 0
    do j = 1, n
      do i = 1, n
        row = i + n*(j - 1)
        inside = [j > 1, i > 1, .true., i < n, j < n]
        a%first(row) = used + 1
        a%column(used + 1:used + count(inside)) = pack(row + [-n, -1, 0, 1, n], inside)
        a%entry(used + 1:used + count(inside)) = pack([-1, -1, 4, -1, -1], inside)*real(n + 1, dp)**2
        used = used + count(inside)
      end do
    end do
    a%first(n*n + 1) = used + 1
  end function

  function times(a, x) result(y)
    class(sparse), intent(in) :: a
    real(dp), intent(in) :: x(:)
    real(dp) :: y(size(x))
    integer :: row, k
    do row = 1, size(x)
      y(row) = 0
      do k = a%first(row), a%first(row + 1) - 1
        y(row) = y(row) + a%entry(k)*x(a%column(k))
      end do
    end do
  end function
end module

program multigrid
  use levels
  implicit none
  integer, parameter :: depth = 7, n = 2**depth, m = n - 1
  type(level) :: grids(depth)
  type(sparse) :: a
  real(dp), allocatable :: x(:), r(:), z(:), p(:), q(:)
  real(dp) :: rho, previous, alpha
  integer :: k, step, iteration
  do k = 1, depth
    grids(k)%n = n/2**(k - 1)
    grids(k)%h2 = 1/real(grids(k)%n, dp)**2
    allocate(grids(k)%u(0:grids(k)%n, 0:grids(k)%n), source=0.0_dp)
    grids(k)%f = grids(k)%u
    grids(k)%r = grids(k)%u
  end do
  a = laplacian(m)
  allocate(x(m*m), p(m*m), source=0.0_dp)
  do step = 1, 120
    r = [(1 + mod(k*step, 7), k = 1, m*m)] - a%times(x)
    do iteration = 1, 6
      call precondition()
      rho = dot_product(r, z)
      if (iteration == 1) then
        p = z
      else
        p = z + rho/previous*p
      end if
      q = a%times(p)
      alpha = rho/dot_product(p, q)
      x = x + alpha*p
      r = r - alpha*q
      previous = rho
    end do
  end do
  print *, sum(x), norm2(x)
contains
  subroutine precondition()
    grids(1)%f(1:m, 1:m) = reshape(r, [m, m])
    call v_cycle(grids)
    z = reshape(grids(1)%u(1:m, 1:m), [m*m])
  end subroutine
end program
