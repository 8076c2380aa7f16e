! Intrinsics that work on whole arrays and text, at sizes on both sides of each change of method, against plain loops.
module plainly
  implicit none
  type list
    integer, allocatable :: items(:)
  end type
  type watched
    integer, allocatable :: n
  contains
    final :: note
  end type
  type outer
    type(watched), allocatable :: inner
  end type
  integer :: noted = 0
contains
  function filled(n, m)
    integer, intent(in) :: n, m
    real(8) :: filled(n, m)
    integer :: i, j
    forall (i = 1:n, j = 1:m) filled(i, j) = mod(7*i + 13*j + i*j, 31) - 15
  end function

  function product_of(a, b) result(c)
    real(8), intent(in) :: a(:,:), b(:,:)
    real(8) :: c(size(a, 1), size(b, 2))
    integer :: i, j
    forall (i = 1:size(a, 1), j = 1:size(b, 2)) c(i, j) = sum(a(i, :)*b(:, j))
  end function

  subroutine products(n, k, m)
    integer, intent(in) :: n, k, m
    real(8), allocatable :: a(:,:), b(:,:), c(:,:), across(:,:)
    complex(8), allocatable :: z(:,:)
    ! Thirds are not exact, so that the order of the terms shows.
    a = filled(n, k)/3
    b = filled(k, m)
    c = product_of(a, b)
    across = transpose(a)
    if (any(matmul(a, b) /= c) .or. any(matmul(transpose(across), b) /= c)) error stop 1
    if (any(matmul(a(n:1:-2, :), b(:, ::2)) /= c(n:1:-2, ::2))) error stop 2
    if (any(matmul(a, b(:, 1)) /= c(:, 1)) .or. any(matmul(a(1, :), b) /= c(1, :))) error stop 3
    z = cmplx(a, -a, 8)
    if (any(matmul(z%re, b) /= c) .or. any(matmul(z, cmplx(0, b, 8)) /= cmplx(c, c, 8))) error stop 4
    a = filled(n, k)
    c = product_of(a, b)
    if (any(matmul(real(a), real(b)) /= c) .or. any(matmul(int(a), int(b)) /= c)) error stop 5
    if (any(matmul(cmplx(a, a), cmplx(b, 0)) /= cmplx(c, c))) error stop 6
    if (any(matmul(a > 0, b > 13) .neqv. product_of(merge(1d0, 0d0, a > 0), merge(1d0, 0d0, b > 13)) > 0)) error stop 7
  end subroutine

  subroutine rearrange(n, m)
    integer, intent(in) :: n, m
    real(8) :: a(n, m), b(n, m), flat(n*m), rows(n)
    integer :: i, j
    a = filled(n, m)/3
    b = cshift(a, [(3*j - 7, j = 1, m)])
    do j = 1, m
      if (any(b(:, j) /= [(a(1 + modulo(i + 3*j - 8, n), j), i = 1, n)])) error stop 8
    end do
    flat = reshape(a(n:1:-1, :), [n*m])
    if (any(flat /= [((a(i, j), i = n, 1, -1), j = 1, m)])) error stop 9
    b = a
    b = transpose(reshape(b, [m, n]))
    if (any([transpose(b)] /= [a])) error stop 10
    if (any(sum(a, 2) /= [(sum(a(i, :)), i = 1, n)])) error stop 11
    rows = maxval(a, 2, a < -4)
    if (any(rows /= [(maxval(a(i, :), a(i, :) < -4), i = 1, n)])) error stop 12
    if (any(count(a > 0, 2) /= [(count(a(i, :) > 0), i = 1, n)])) error stop 13
    if (any(all(a > -4, 2) .neqv. count(a <= -4, 2) == 0)) error stop 14
  end subroutine

  function longer(old, item)
    type(list), intent(in) :: old
    integer, intent(in) :: item
    type(list) :: longer
    longer%items = [old%items, item]
  end function

  subroutine note(it)
    type(watched), intent(inout) :: it
    if (allocated(it%n)) noted = noted + it%n
  end subroutine

  type(outer) function seven()
    allocate(seven%inner)
    seven%inner%n = 7
  end function

  subroutine results()
    type(list) :: one, several(3)
    type(list), allocatable :: all_of(:)
    type(outer) :: kept
    integer :: i
    one = list([1])
    allocate(all_of(0))
    do i = 2, 4
      one = longer(one, i)
      all_of = [all_of, one]
    end do
    several = longer(one, 5)
    several(1)%items = 0
    all_of = all_of(3:2:-1)
    if (any(one%items /= [1, 2, 3, 4]) .or. sum(several(3)%items) /= 15 .or. size(all_of(2)%items) /= 3) error stop 15
    several(2:) = all_of
    several(2:) = several(:2)
    all_of(1)%items = 0
    if (sum(several(3)%items) /= 10 .or. sum(several(2)%items) /= 0) error stop 25
    kept = seven()
    if (noted /= 7 .or. kept%inner%n /= 7) error stop 16
  end subroutine

  subroutine texts(n)
    integer, intent(in) :: n
    character(n) :: a
    character(n + 20) :: b
    character(5) :: word
    integer :: i
    a = repeat('x', n)
    do i = 1, n - 2, 7
      b = a(:i - 1)//'ab'//a(i + 2:)
      if (b(i:i) /= 'a' .or. b(i:i + 1) /= 'ab' .or. len(b(i + 2:i)) /= 0 .or. b(i + 1:i + 2) /= 'bx') error stop 17
      if (index(b, 'ab') /= i .or. index(b, 'b') /= i + 1 .or. index(b, 'xa', .true.) /= i - 1) error stop 18
      if (scan(b, 'ba') /= i .or. verify(b, 'x ', .true.) /= i + 1 .or. scan(b(i:i), 'xb') /= 0) error stop 19
      if (len_trim(b) /= n .or. b >= a .or. b(:n) >= a .or. b /= trim(b) .or. trim(b)//a <= b) error stop 20
    end do
    if (index(a, '') /= 1 .or. index(a, '', .true.) /= n + 1 .or. index(a(:0), '') /= 1 .or. index(a, a//'x') /= 0) error stop 21
    if (char(200)//'a' <= 'z'//a(1:1)) error stop 22
    word = a(:2)
    if (word /= 'xx' .or. trim(word) /= 'xx      ' .or. word <= 'xx'//achar(9) .or. 'xx    y' <= word) error stop 23
    if (a(:0) /= b(n + 1:) .or. a(:0) <= achar(9)//a .or. a <= a(:0)) error stop 24
  end subroutine
end module

program whole_arrays
  use plainly
  implicit none
  integer :: i
  integer, parameter :: sizes(3, 7) = reshape([2, 3, 4, 5, 0, 5, 7, 9, 11, 17, 131, 6, 16, 3, 259, 1, 300, 2, 70, 9, 1], [3, 7])
  do i = 1, size(sizes, 2)
    call products(sizes(1, i), sizes(2, i), sizes(3, i))
    call rearrange(sizes(1, i), sizes(2, i))
    call rearrange(sizes(2, i), sizes(3, i))
  end do
  call results()
  call texts(15)
  call texts(600)
end program
