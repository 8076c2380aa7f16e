module tracked
  implicit none
  character(:), allocatable :: trail
  type inner
    character :: tag = 'i'
  contains
    final :: end_inner, end_inners
  end type
  type, extends(inner) :: outer
    type(inner), allocatable :: part
  contains
    final :: end_outer
  end type
  type counted
    integer :: copies = 0
  contains
    procedure :: copy
    generic :: assignment(=) => copy
    final :: end_counted
  end type
  type early
    character :: tag = 'a'
  contains
    final :: end_early, end_earlies
  end type
  type, extends(early) :: late
    character :: extra = 'x'
  contains
    final :: end_late
  end type
  type holder
    type(counted) :: c
    integer, allocatable :: v(:)
  end type
contains
  subroutine end_inner(x)
    type(inner), intent(inout) :: x
    trail = trail//x%tag
  end subroutine
  subroutine end_inners(x)
    type(inner), intent(inout) :: x(:, :)
    trail = trail//achar(iachar('0') + size(x, 2))
  end subroutine
  subroutine end_outer(x)
    type(outer), intent(inout) :: x
    trail = trail//'O'
  end subroutine
  subroutine copy(to, from)
    class(counted), intent(inout) :: to
    type(counted), intent(in) :: from
    to%copies = from%copies + 1
  end subroutine
  impure elemental subroutine end_early(x)
    type(early), intent(inout) :: x
    trail = trail//'e'
  end subroutine
  subroutine end_earlies(x)
    type(early), intent(inout) :: x(2, 1)
    trail = trail//x(2, 1)%tag
  end subroutine
  impure elemental subroutine end_late(x)
    type(late), intent(inout) :: x
    trail = trail//'l'
  end subroutine
  subroutine end_counted(x)
    type(counted), intent(inout) :: x
    trail = trail//'c'
  end subroutine
  subroutine fresh(x)
    class(inner), intent(out) :: x
  end subroutine
  subroutine expect(wanted)
    character(*), intent(in) :: wanted
    if (trail /= wanted) error stop trail
    trail = ''
  end subroutine
end module

program finalization
  use tracked
  implicit none
  class(inner), allocatable :: one, grid(:, :)
  class(early), allocatable :: row(:)
  type(inner) :: plain
  type(holder) :: a, b

  trail = ''
  block
    type(outer) :: x
    allocate (x%part)
    x%part%tag = 'p'
  end block
  call expect('Opi')
  allocate (outer :: one)
  deallocate (one)
  call expect('Oi')
  allocate (grid(2, 3))
  deallocate (grid)
  call expect('3')
  plain%tag = 'x'
  call fresh(plain)
  call expect('x')
  if (plain%tag /= 'i') error stop
  a%v = [1, 2]
  b = a
  a%v = 0
  if (b%c%copies /= 1 .or. any(b%v /= [1, 2])) error stop
  call expect('c')
  allocate (late :: row(2))
  deallocate (row)
  call expect('llee')
  block
    type(late) :: column(2, 1)
    column(2, 1)%tag = 'b'
  end block
  call expect('llb')
  deallocate (trail)
end program
