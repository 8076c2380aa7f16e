! Shallow water with wetting and drying, in array syntax on assumed-shape and module arrays.
module basin
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  real(dp), parameter :: gravity = 9.81_dp, dx = 10, dry = 0.05_dp
  real(dp), allocatable :: bed(:,:), drag(:,:)
contains
  subroutine make_bed(n, m)
    integer, intent(in) :: n, m
    integer :: i, j
    allocate(bed(n, m), drag(n, m))
    do j = 1, m
      do i = 1, n
        bed(i, j) = -5 + 6*exp(-((i - 0.7_dp*n)**2 + (j - 0.5_dp*m)**2)/400)
      end do
    end do
    drag = merge(0.05_dp, 0.01_dp, bed > -2)
  end subroutine

  subroutine accelerate(h, u, v, dt)
    real(dp), intent(in) :: h(:,:), dt
    real(dp), intent(inout) :: u(0:,:), v(:,0:)
    real(dp) :: level(size(h, 1), size(h, 2))
    integer :: n, m
    n = size(h, 1)
    m = size(h, 2)
    level = h + bed
    u(1:n-1, :) = u(1:n-1, :)*(1 - dt*drag(2:, :)) - gravity*dt/dx*(level(2:, :) - level(:n-1, :))
    v(:, 1:m-1) = v(:, 1:m-1)*(1 - dt*drag(:, 2:)) - gravity*dt/dx*(level(:, 2:) - level(:, :m-1))
    where (min(h(2:, :), h(:n-1, :)) < dry) u(1:n-1, :) = 0
    where (min(h(:, 2:), h(:, :m-1)) < dry) v(:, 1:m-1) = 0
  end subroutine

  subroutine transport(h, u, v, dt)
    real(dp), intent(inout) :: h(:,:)
    real(dp), intent(in) :: u(0:,:), v(:,0:), dt
    real(dp), allocatable :: fx(:,:), fy(:,:)
    integer :: n, m, i, j
    n = size(h, 1)
    m = size(h, 2)
    allocate(fx(0:n, m), fy(n, 0:m), source=0.0_dp)
    fx(1:n-1, :) = max(u(1:n-1, :), 0.0_dp)*h(:n-1, :) + min(u(1:n-1, :), 0.0_dp)*h(2:, :)
    fy(:, 1:m-1) = max(v(:, 1:m-1), 0.0_dp)*h(:, :m-1) + min(v(:, 1:m-1), 0.0_dp)*h(:, 2:)
    do j = 1, m
      do i = 1, n
        h(i, j) = h(i, j) - dt/dx*(fx(i, j) - fx(i-1, j) + fy(i, j) - fy(i, j-1))
      end do
    end do
  end subroutine

  subroutine mix(tracer, h)
    real(dp), intent(inout) :: tracer(:,:)
    real(dp), intent(in) :: h(:,:)
    tracer = 0.6_dp*tracer + 0.1_dp*(cshift(tracer, 1, 1) + cshift(tracer, -1, 1) &
                                     + cshift(tracer, 1, 2) + cshift(tracer, -1, 2))
    where (h > dry)
      tracer = tracer + 0.001_dp*h
    elsewhere
      tracer = 0.5_dp*tracer
    end where
  end subroutine
end module

program waves
  use basin
  implicit none
  integer, parameter :: n = 160, m = 120
  real(dp), allocatable :: h(:,:), u(:,:), v(:,:), tracer(:,:)
  real(dp) :: dt, time
  integer :: step
  call make_bed(n, m)
  allocate(u(0:n, m), v(n, 0:m), tracer(n, m), source=0.0_dp)
  h = max(-bed, 0.0_dp)
  h(:n/8, :) = h(:n/8, :) + 0.5_dp
  time = 0
  do step = 1, 1200
    dt = 0.3_dp*dx/(sqrt(gravity*maxval(h)) + max(maxval(abs(u)), maxval(abs(v))))
    call accelerate(h, u, v, dt)
    call transport(h, u, v, dt)
    if (mod(step, 4) == 0) call mix(tracer, h)
    time = time + dt
  end do
  print *, time, sum(h*h), sum(tracer, mask=h > dry), count(h > dry)
end program
