module shapes
  implicit none
  type leaf
    integer, allocatable :: v(:)
    character(:), allocatable :: name
  end type
  type tree
    type(leaf) :: first
    type(leaf), allocatable :: rest(:)
    type(tree), allocatable :: next
  end type
  real, allocatable :: table(:, :)
contains
  function squares(n) result(r)
    integer, intent(in) :: n
    integer, allocatable :: r(:)
    integer :: i
    r = [(i*i, i=1, n)]
  end function
  function longer() result(r)
    type(leaf), allocatable :: r(:)
    integer, save :: calls = 0
    calls = calls + 1
    r = spread(leaf([calls], 'x'), 1, calls)
  end function
  elemental function doubled(x) result(r)
    type(leaf), intent(in) :: x
    type(leaf) :: r
    r = leaf(2*x%v, x%name//x%name)
  end function
  subroutine refill(a)
    integer, allocatable, intent(out) :: a(:)
    if (allocated(a)) error stop
    allocate (a(-1:1), source=7)
  end subroutine
  integer function early(n)
    integer, intent(in) :: n
    real, allocatable :: work(:)
    integer :: i
    allocate (work(n))
    do i = 1, 3
      block
        integer :: automatic(n*1000)
        automatic = i
        early = sum(automatic)
        if (i == 1) cycle
        if (n == 1) return
        if (n == 2) exit
        go to 10
      end block
    end do
10  early = -early
  end function
end module

program allocatables
  use shapes
  implicit none
  integer, allocatable :: a(:), b(:), scalar
  type(tree) :: t, u
  type(leaf), allocatable :: leaves(:)
  real(8), allocatable :: wide(:)
  integer(2), parameter :: steps(4:5) = [1_2, 2_2]
  integer :: status
  character(80) :: message

  a = squares(3)
  a = [a, a(3:1:-1)]
  if (any(a /= [1, 4, 9, 9, 4, 1])) error stop
  a = a(2:4)
  if (size(a) /= 3 .or. any(a /= [4, 9, 9])) error stop
  call refill(a)
  b = a
  if (lbound(b, 1) /= -1) error stop
  b = [1, 2, 3]
  if (lbound(b, 1) /= -1) error stop
  call move_alloc(b, a)
  if (allocated(b) .or. a(1) /= 3) error stop
  allocate (b, mold=a)
  if (ubound(b, 1) /= 1) error stop
  allocate (b(2), stat=status, errmsg=message)
  if (status == 0 .or. message == '') error stop
  deallocate (b)
  deallocate (b, stat=status)
  if (status == 0) error stop
  allocate (table(2_8**40, 2_8**40), stat=status)
  if (status == 0 .or. allocated(table)) error stop
  b = steps
  wide = b
  if (lbound(b, 1) /= 4 .or. lbound(wide, 1) /= 4) error stop
  deallocate (wide)
  wide = dble(b)
  if (lbound(wide, 1) /= 1) error stop
  scalar = 5
  if (scalar /= 5) error stop

  t%first = leaf([1, 2], 'ab')
  t%rest = [leaf([3], 'c'), leaf([4, 5], 'de')]
  allocate (t%next)
  t%next%first%v = [6]
  u = t
  t%rest(2)%v(1) = 0
  t%next%first%v = [0, 0]
  if (u%rest(2)%v(1) /= 4 .or. any(u%next%first%v /= [6])) error stop
  u = u%next
  if (u%first%v(1) /= 6 .or. allocated(u%rest)) error stop
  leaves = doubled(t%rest)
  leaves = leaves(2:1:-1)
  if (leaves(1)%name /= 'dede' .or. leaves(2)%v(1) /= 6) error stop
  leaves = [leaves(1), (longer(), status=1, 2)]
  if (size(leaves) /= 4 .or. leaves(2)%v(1) /= 1 .or. leaves(4)%v(1) /= 2) error stop
  if (any([early(1), early(2), early(3)] /= [2000, -4000, -6000])) error stop
end program
