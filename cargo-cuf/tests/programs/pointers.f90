module links
  implicit none
  type node
    integer :: value = 0
    type(node), pointer :: next => null()
    procedure(step), pointer, nopass :: act => null()
  end type
  integer :: overlaid(0:1, *)
  pointer (overlaid_at, overlaid)
  abstract interface
    integer function step(i)
      integer, intent(in) :: i
    end function
  end interface
  integer, target :: store(0:2) = [1, 2, 3]
  type(node), target :: fixed(4) = [node(1), node(2), node(3), node(4)]
  integer, pointer :: last => store(2), backward(:) => fixed(4:1:-2)%value
contains
  logical function aims_at(p, a)
    integer, pointer :: p(..)
    integer, target :: a(:)
    aims_at = associated(p, a)
  end function
  integer function twice(i)
    integer, intent(in) :: i
    twice = 2*i
  end function
  function tail() result(p)
    integer, pointer :: p(:)
    p => store(1:)
  end function
  subroutine scale(a, n)
    integer :: n, a(n)
    a = 10*a
  end subroutine
  logical function given(x)
    integer, optional :: x(:)
    given = present(x)
  end function
end module

program pointers
  use links
  use iso_c_binding
  implicit none
  integer, target :: a(6)
  integer, pointer :: p(:), q(:), grid(:, :)
  type(node), pointer :: head, fresh
  type(node), target :: nodes(3)
  procedure(step), pointer :: act
  integer :: i

  a = [1, 2, 3, 4, 5, 6]
  p => a(1:5)
  q => a(2:6)
  q = p
  if (any(a /= [1, 1, 2, 3, 4, 5])) error stop
  p => a(::2)
  call scale(p, 3)
  if (any(a /= [10, 1, 20, 3, 40, 5])) error stop
  if (.not. associated(p, a(1:5:2)) .or. associated(p, a(1:3))) error stop
  grid(0:1, 1:3) => a
  if (grid(1, 2) /= 3) error stop
  p(5:) => a
  if (ubound(p, 1) /= 10) error stop
  p => tail()
  if (any(p /= [2, 3])) error stop
  call c_f_pointer(c_loc(a), grid, [3, 2])
  if (grid(2, 2) /= 40) error stop
  overlaid_at = loc(a(3))
  if (overlaid(1, 1) /= a(4) .or. any(overlaid(:, 2) /= a(5:6))) error stop
  overlaid(:, 1) = a(4:3:-1)
  if (any(a(3:4) /= [3, 20])) error stop
  p => nodes%value
  p = [7, 8, 9]
  if (nodes(2)%value /= 8) error stop
  if (last /= 3 .or. any(backward /= [4, 2])) error stop
  if (.not. aims_at(q, a(2:)) .or. aims_at(q, a(2:3)) .or. aims_at(grid, a)) error stop
  act => iabs
  if (act(-4) /= 4) error stop
  nullify (p)
  if (given(p) .or. .not. given(q)) error stop

  head => null()
  do i = 1, 3
    allocate (fresh)
    fresh = node(i, head, twice)
    head => fresh
  end do
  i = 0
  do while (associated(head))
    i = i + head%act(head%value)
    fresh => head%next
    deallocate (head)
    head => fresh
  end do
  if (i /= 12) error stop
end program
