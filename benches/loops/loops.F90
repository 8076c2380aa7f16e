! Loops that carry both directives. cargo-cuf defines `_CUDA` and obeys `!$cuf`; gfortran obeys `!$omp`.
! The argument names a loop. It prints the least seconds that one run of it took, and a check of its results.
#ifdef _CUDA
#define ON_DEVICE , device
#else
#define ON_DEVICE
#endif

module loops
  implicit none
  integer, parameter :: dp = kind(1d0)
contains
  subroutine triad(n, s, a, b, c)
    integer, intent(in) :: n
    real(dp), intent(in) :: s
    real(dp) ON_DEVICE :: a(n), b(n), c(n)
    integer :: i
    !$omp parallel do simd
    !$cuf kernel do <<<*, *>>>
    do i = 1, n
      a(i) = b(i) + s*c(i)
    end do
  end subroutine

  subroutine smooth(n, old, new)
    integer, intent(in) :: n
    real ON_DEVICE :: old(n, n), new(n, n)
    integer :: i, j
    !$omp parallel do
    !$cuf kernel do(2) <<<*, *>>>
    do j = 2, n - 1
      !$omp simd
      do i = 2, n - 1
        new(i, j) = 0.25*(old(i - 1, j) + old(i + 1, j) + old(i, j - 1) + old(i, j + 1))
      end do
    end do
  end subroutine

  subroutine diffuse(n, r, old, new)
    integer, intent(in) :: n
    real(dp), intent(in) :: r
    real(dp) ON_DEVICE :: old(n, n, n), new(n, n, n)
    integer :: i, j, k
    !$omp parallel do collapse(2)
    !$cuf kernel do(3) <<<*, *>>>
    do k = 2, n - 1
      do j = 2, n - 1
        !$omp simd
        do i = 2, n - 1
          new(i, j, k) = (1 - 6*r)*old(i, j, k) + r*(old(i - 1, j, k) + old(i + 1, j, k) + old(i, j - 1, k) &
            + old(i, j + 1, k) + old(i, j, k - 1) + old(i, j, k + 1))
        end do
      end do
    end do
  end subroutine

  real(dp) function total(n, a)
    integer, intent(in) :: n
    real(dp) ON_DEVICE :: a(n)
    integer :: i
    total = 0
    !$omp parallel do simd reduction(+: total)
    !$cuf kernel do <<<*, *>>>
    do i = 1, n
      total = total + a(i)
    end do
  end function

  subroutine norms(n, a, b, squares, largest)
    integer, intent(in) :: n
    real(dp) ON_DEVICE :: a(n, n, n), b(n, n, n)
    real(dp), intent(out) :: squares, largest
    real(dp) :: d
    integer :: i, j, k
    squares = 0
    largest = 0
    !$omp parallel do collapse(2) private(d) reduction(+: squares) reduction(max: largest)
    !$cuf kernel do(3) <<<*, *>>>
    do k = 1, n
      do j = 1, n
        !$omp simd private(d) reduction(+: squares) reduction(max: largest)
        do i = 1, n
          d = a(i, j, k) - b(i, j, k)
          squares = squares + d*d
          largest = max(largest, abs(d))
        end do
      end do
    end do
  end subroutine

  ! gfortran vectorizes the outer loop only once it has unrolled the inner.
  subroutine chebyshev(n, c, x, y)
    integer, intent(in) :: n
    real ON_DEVICE :: c(32), x(n), y(n)
    real :: b0, b1, b2
    integer :: i, k
    !$omp parallel do simd private(b0, b1, b2, k)
    !$cuf kernel do <<<*, *>>>
    do i = 1, n
      b1 = 0
      b2 = 0
      !GCC$ unroll 32
      do k = 32, 1, -1
        b0 = (c(k) - b2) + 2*x(i)*b1
        b2 = b1
        b1 = b0
      end do
      y(i) = (b1 - x(i)*b2)/sqrt(1 + x(i)**2)
    end do
  end subroutine

  subroutine nothing(n)
    integer, intent(in) :: n
    integer :: i
    !$omp parallel do
    !$cuf kernel do <<<*, *>>>
    do i = 1, n
    end do
  end subroutine
end module

program timing
#ifdef _CUDA
  use cudafor
#endif
  use loops
  implicit none
  character(32), parameter :: names(*) = [character(32) :: 'triad', 'smooth', 'diffuse', 'total', 'norms', 'chebyshev', 'nothing']
  integer, parameter :: ranks(*) = [1, 2, 3, 1, 3, 1, 1]
  real(dp), allocatable ON_DEVICE :: a(:), b(:), c(:)
  real, allocatable ON_DEVICE :: x(:), y(:)
  real(dp), allocatable :: values(:)
  real, allocatable :: singles(:)
  real(dp) :: least, scalars(2) = 0
  integer(8) :: began, start, finish, rate
  integer :: n, which, elements, batch, runs, i
  character(32) :: name, text

  call get_command_argument(1, name)
  call get_command_argument(2, text)
  read (text, *) n
  which = findloc(names, name, 1)
  if (which == 0) error stop 'there is no such loop'
  elements = n**ranks(which)
  allocate (values(elements), singles(elements))
  do i = 1, elements
    values(i) = i*0.6180339887_dp - int(i*0.6180339887_dp)
  end do
  if (name == 'smooth' .or. name == 'chebyshev') then
    singles = real(values)
    x = singles
    y = singles
  else
    a = values
    values = 1 - values**2
    b = values
    values = values/3
    c = values
  end if

  ! Each sample is a batch of runs that is long enough for the clock.
  batch = max(1, 200000/(elements + 1000))
  least = huge(least)
  call system_clock(began, rate)
  do
    call system_clock(start)
    do runs = 1, batch
      call run()
    end do
#ifdef _CUDA
    if (cudaDeviceSynchronize() /= cudaSuccess) error stop 'the device failed'
#endif
    call system_clock(finish)
    least = min(least, real(finish - start, dp)/rate/batch)
    if (finish - began > rate/8) exit
  end do

  if (allocated(y)) then
    singles = y
    values = singles
  else
    values = a
  end if
  do i = 1, elements
    values(i) = values(i)*(1 + mod(i, 7))
  end do
  print *, least, sum(values), scalars
contains
  subroutine run()
    select case (which)
    case (1); call triad(n, 1.5_dp, a, b, c)
    case (2); call smooth(n, x, y)
    case (3); call diffuse(n, 0.1_dp, b, a)
    case (4); scalars(1) = total(n, a)
    case (5); call norms(n, a, b, scalars(1), scalars(2))
    case (6); call chebyshev(n, x, x, y)
    case (7); call nothing(n)
    end select
  end subroutine
end program
