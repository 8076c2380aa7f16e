! Every way that two names may reach the same memory, in loops that an optimizer would like to reorder.
module shared
  use iso_c_binding
  implicit none
  type base
    real, allocatable :: u(:), v(:)
  end type
  type, extends(base) :: grid
    real, pointer :: view(:) => null()
    real :: fixed(40)
  end type
  type wrapper
    real, pointer :: p(:)
  end type
  real, allocatable, target :: pool(:)
  real, pointer :: window(:)
contains
  subroutine targets(a, b)
    real, target :: a(:), b(:)
    integer :: i
    do i = 1, size(a)
      b(i) = a(i) + 1
    end do
  end subroutine

  subroutine target_and_module(a)
    real, target :: a(:)
    integer :: i
    do i = 1, size(a)
      a(i) = pool(i) + 1
    end do
  end subroutine

  subroutine swap(g)
    type(base), intent(inout) :: g
    real, allocatable :: held(:)
    call move_alloc(g%u, held)
    call move_alloc(g%v, g%u)
    call move_alloc(held, g%v)
  end subroutine

  subroutine leapfrog(g, steps)
    type(base), intent(inout) :: g
    integer, intent(in) :: steps
    integer :: step
    do step = 1, steps
      g%v(1) = g%u(1) + 1
      call swap(g)
    end do
  end subroutine

  subroutine step(from, to)
    real, intent(in) :: from(:)
    real, intent(out) :: to(:)
    to = from + 1
  end subroutine

  subroutine through_itself(g)
    type(grid), intent(inout) :: g
    integer :: i
    do i = 1, 39
      g%view(i + 1) = g%fixed(i) + 1
    end do
  end subroutine

  subroutine under_a_guard(g)
    class(base), intent(inout) :: g
    integer :: i
    select type (same => g)
    type is (grid)
      do i = 1, 39
        same%u(i + 1) = g%u(i) + 1
      end do
      same%base%v(2:) = g%u(:39)
      same%u(2:) = g%u(:39)
    end select
  end subroutine

  real function first_of(w)
    type(wrapper), intent(in) :: w
    first_of = w%p(1)
  end function
end module

program aliasing
  use shared
  implicit none
  real :: ramp(40), x(40), y(40), left(40), right(39), plain(40), pointee(40), work(40), in_common(40), other(40)
  equivalence (left(2), right(1))
  pointer (address, pointee)
  common /block/ in_common
  type(base) :: pair
  type(grid), target :: g
  type(wrapper), target :: w, copy
  integer(c_int8_t), pointer :: from(:), to(:)
  integer, pointer :: bits(:)
  integer :: i, words(40)
  external :: clear_integers
  ramp = [(i, i = 0, 39)]

  allocate(pool(40), source=0.0)
  call targets(pool(:39), pool(2:))
  if (any(pool /= ramp)) error stop 1
  pool = 0
  call target_and_module(pool(2:))
  if (any(pool /= ramp)) error stop 2
  pool = 0
  window => pool(2:)
  do i = 1, 39
    window(i) = pool(i) + 1
  end do
  if (any(pool /= ramp)) error stop 3

  pair = base([0.0], [0.0])
  call leapfrog(pair, 9 + command_argument_count())
  if (pair%u(1) /= 9 .or. pair%v(1) /= 8) error stop 4
  x = 0
  do i = 1, 3
    call step(x, y)
    call step(y, x)
  end do
  if (any(x /= 6)) error stop 5

  g%fixed = 0
  g%view => g%fixed
  call through_itself(g)
  if (any(g%fixed /= ramp)) error stop 6
  allocate(g%u(40), g%v(40), source=0.0)
  call under_a_guard(g)
  if (any(g%v(2:) /= ramp(:39)) .or. any(g%u(2:) /= ramp(:39))) error stop 7
  associate (a => g%u(:39), b => g%u(2:), c => g%v)
    g%u = 0
    do i = 1, 39
      b(i) = a(i) + 1
    end do
    c = g%u(40:1:-1)
    b = a
  end associate
  if (any(g%u(2:) /= ramp(:39)) .or. any(g%v /= 39 - ramp)) error stop 8

  left = 0
  do i = 1, 39
    right(i) = left(i) + 1
  end do
  if (any(left /= ramp)) error stop 9
  plain = 0
  address = loc(plain)
  do i = 1, 39
    pointee(i + 1) = plain(i) + 1
  end do
  if (any(plain /= ramp)) error stop 10

  ! The same bytes as other types.
  call c_f_pointer(c_loc(pool), bits, [40])
  do i = 1, 39
    bits(i + 1) = transfer(pool(i) + 2, 0)
  end do
  if (any(pool /= 2*ramp)) error stop 11
  w%p => pool(3:)
  words = transfer(w, words, 40)
  if (first_of(transfer(words, w)) /= 4) error stop 12
  copy%p => pool
  call c_f_pointer(c_loc(w), from, [storage_size(w)/8])
  call c_f_pointer(c_loc(copy), to, shape(from))
  other(1) = copy%p(1)
  do i = 1, size(from)
    to(i) = from(i)
  end do
  if (other(1) /= 0 .or. copy%p(1) /= 4) error stop 13
  work = 1
  call apply(clear_integers, work)
  if (any(work /= 0)) error stop 14
  in_common = 1
  call clear_block()
  if (any(in_common /= 0)) error stop 15

  x = 0
  call by_host_association()
  if (any(x /= ramp) .or. any(pool /= ramp)) error stop 16
contains
  subroutine by_host_association()
    pool = 0
    do i = 1, 39
      x(i + 1) = x(i) + 1
      window(i) = pool(i) + 1
    end do
  end subroutine
end program

subroutine clear_block()
  integer :: whole(40)
  common /block/ whole
  whole = 0
end subroutine

subroutine apply(action, work)
  external :: action
  real :: work(40)
  call action(work)
end subroutine

subroutine clear_integers(work)
  integer :: work(40)
  work = 0
end subroutine
