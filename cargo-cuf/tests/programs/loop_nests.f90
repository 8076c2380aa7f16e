! Loops that optimized code reshapes: versions for unit strides, kept extrema, one pass for a `where`, two for a `forall`.
module nests
  use ieee_arithmetic
  implicit none
  type holder
    real, pointer :: p(:)
  end type
contains
  subroutine add(a, b, c)
    real, intent(inout) :: a(:,:)
    real, intent(in) :: b(:,:)
    real, intent(in), optional :: c(:)
    integer :: i, j
    columns: do j = 1, size(a, 2)
      do i = 1, size(a, 1)
        if (b(i, j) < 0) exit columns
        a(i, j) = a(i, j) + b(i, j)
      end do
      if (present(c)) a(:, j) = a(:, j) + c
    end do columns
  end subroutine

  integer function repoint(h, to)
    type(holder), intent(inout) :: h
    real, target :: to(:)
    h%p => to
    repoint = 2
  end function

  subroutine extremes(x, high, low)
    real, intent(in) :: x(:)
    real, intent(inout) :: high
    real, intent(inout), optional :: low
    integer :: i
    do i = 1, size(x)
      if (x(i) == 99) return
      high = max(high, x(i))
      if (present(low)) low = min(x(i), low, 50.0)
    end do
  end subroutine

  subroutine strides()
    real, target :: a(12, 3), b(12, 3), line(12)
    type(holder) :: h, other
    integer :: i, k
    b = reshape([(i, i = 1, 36)], shape(b))
    a = 0
    call add(a, b)
    call add(a(1::2, :), b(:6, :), [(100.0, i = 1, 6)])
    call add(a(:6, :), b(12:7:-1, :))
    call add(a(12:12:5, :), b(1:1, :), b(2, 1:1))
    if (any(a(:, 2) /= [150, 37, 151, 37, 152, 37, 135, 20, 138, 22, 141, 39])) error stop 1
    line = b(:, 1)
    h%p => line(::3)
    h%p = -h%p
    if (any(line(:5) /= [-1, 2, 3, -4, 5])) error stop 2
    other = h
    h%p => line
    do i = 1, 2
      a(i, 1) = h%p(2)
      h = other
    end do
    h%p => line
    do i = 3, 4
      a(i, 1) = h%p(2)
      k = repoint(h, line(::2))
    end do
    if (any(a(:4, 1) /= [2, -4, 2, 3])) error stop 3
  end subroutine

  subroutine extrema()
    real :: x(37), high, low, nan, running(37)
    integer :: i
    nan = ieee_value(nan, ieee_quiet_nan)
    x = [(mod(7*i, 37), i = 1, 37)]
    x(::5) = nan
    high = nan
    low = 3
    call extremes(x, high, low)
    if (high /= 35 .or. low /= 0 .or. maxval(x) /= 35 .or. minval(x) /= 0) error stop 4
    high = nan
    call extremes(x(::5), high)
    if (.not. (ieee_is_nan(high) .and. ieee_is_nan(maxval(x(::5))))) error stop 5
    if (maxval(x(:0)) /= -huge(x) .or. minval(x, x > 99) /= huge(x)) error stop 6
    high = -1
    call extremes([nan, 2.0, 99.0, 7.0], high)
    if (high /= 2) error stop 7
    high = 0
    do i = 1, 37
      high = max(high, real(i))
      running(i) = high
    end do
    if (any(running /= [(i, i = 1, 37)])) error stop 8
    x = ieee_value(nan, ieee_negative_inf)
    x(1) = nan
    if (maxval(x) >= -huge(x) .or. maxloc(x, 1) /= 2 .or. minloc(x, 1, back=.true.) /= 37) error stop 9
    if (maxloc([nan, x(1)], 1) /= 1) error stop 10
  end subroutine

  subroutine masks()
    integer :: a(20), b(20), ramp(20), i
    ramp = [(i, i = 1, 20)]
    a = ramp
    where (a > 10)
      a = a - 10
      b = 2*a
    elsewhere (a > 5)
      b = -a
    elsewhere
      b = 0
    end where
    if (any(b /= [(0, i = 1, 5), (-i, i = 6, 10), (2*i, i = 1, 10)])) error stop 11
    ! A later statement sees all that an earlier one stored.
    a = ramp
    where (ramp > 10)
      a = 0
      b = a(20) + sum(a)
    elsewhere
      b = a(20:1:-1)
    end where
    if (any(b(:10) /= 0) .or. any(b(11:) /= 55)) error stop 12
    a = ramp
    where (a(:19) > 0) a(2:) = -a(:19)
    if (any(a(2:) /= -ramp(:19))) error stop 13
    a = ramp
    forall (i = 2:19, mod(i, 5) /= 0) a(i) = a(i - 1) + a(i + 1)
    if (any(a(2:19) /= merge(ramp(2:19), 2*ramp(2:19), mod(ramp(2:19), 5) == 0))) error stop 14
    a = cshift(ramp, 1)
    forall (i = 1:20) a(a(i)) = i
    if (any(a /= cshift(ramp, -1))) error stop 15
  end subroutine

  subroutine slides(n)
    integer, intent(in) :: n
    integer :: a(n, n), b(n, n), i
    b = reshape([(i, i = 1, n*n)], [n, n])
    a = b
    a(2:, 3:n) = a(:n - 1, 1:n - 2) + a(2:, 3:n)
    if (any(a(2:, 3:) /= b(:n - 1, :n - 2) + b(2:, 3:))) error stop 20
    a = b
    a(n - 3:n - 1, :) = -a(n - 2:n, :)
    if (any(a(n - 3:n - 1, :) /= -b(n - 2:, :))) error stop 21
    ! Neither direction serves these.
    a = b
    a(2:n - 1, 1) = a(:n - 2, 1) + a(3:, 1)
    if (any(a(2:n - 1, 1) /= 2*b(2:n - 1, 1))) error stop 22
    a = b
    a(2:, :n - 1) = a(:n - 1, 2:) + a(:n - 1, :n - 1)
    if (any(a(2:, :n - 1) /= b(:n - 1, 2:) + b(:n - 1, :n - 1))) error stop 23
    a = b
    a(2, :) = a(:, 1)
    if (any(a(2, :) /= b(:, 1))) error stop 24
  end subroutine

  subroutine concurrent()
    integer :: a(4, 3), i, j, n
    n = 4
    a = 0
    do concurrent (i = 1:n, j = 1:3, i /= j)
      if (i == 4) cycle
      a(i, j) = 10*i + j
    end do
    if (any([a] /= [0, 21, 31, 0, 12, 0, 32, 0, 13, 23, 0, 0])) error stop 16
  end subroutine

  subroutine implied_loops()
    integer :: a(3, 4), list(5), i, j
    character(40) :: text
    a = reshape([(i, i = 1, 12)], shape(a))
    write(text, '(*(i3))') ((a(i, j), j = 4, 1, -2), i = 2, 3), (a(i, i), i = 1, 3), (a(i, 1), i = 3, 2)
    if (text /= ' 11  5 12  6  1  5  9' .or. i /= 3 .or. j /= 0) error stop 17
    text = '2 7 8 9'
    a(1, 1) = 1
    read(text, *) (a(i, a(1, 1)), i = 1, 3)
    if (a(2, 2) /= 7 .or. a(3, 2) /= 8) error stop 18
    read(text, *, iostat=j) (list(i), i = 1, 5)
    if (j == 0 .or. i /= 5) error stop 19
  end subroutine
end module

program loop_nests
  use nests
  call strides()
  call extrema()
  call masks()
  call slides(9)
  call concurrent()
  call implied_loops()
end program
