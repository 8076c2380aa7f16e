module faults
  implicit none
  private
  public :: element, overrun, short_text, refuse, unallocated, read_number, huge_local, next

  integer :: count = 0

contains

  ! Every frame has memory to free on the way out.
  recursive real function element(a, i, depth) result(x)
    real, intent(in) :: a(:)
    integer, intent(in) :: i, depth
    real, allocatable :: copy(:)
    real :: work(1000*depth)
    character(:), allocatable :: note
    copy = a
    work = 0
    note = repeat('x', 100)
    if (depth == 0) then
      x = copy(i)
    else
      x = element([copy, work(:0)], i, depth - 1) + sum(work)
    end if
  end function

  subroutine overrun(a)
    real, intent(inout) :: a(:)
    call clear(size(a) + 1, a)
  end subroutine

  subroutine clear(n, b)
    integer :: n
    real :: b(n)
    b = 0
  end subroutine

  subroutine short_text(n, text)
    integer, intent(in) :: n
    character(n), intent(out) :: text
    text = ''
  end subroutine

  function refuse(n) result(a)
    integer, intent(in) :: n
    integer, allocatable :: a(:)
    allocate (a(n), source=1)
    error stop 'no good'
  end function

  real function unallocated()
    real, allocatable :: nothing(:)
    unallocated = nothing(1)
  end function

  integer function read_number(text)
    character(*), intent(in) :: text
    read (text, *) read_number
  end function

  real(8) function huge_local(n)
    integer, intent(in) :: n
    real(8) :: automatic(n), fixed(1000000)
    automatic = 1
    fixed = 1
    automatic = automatic(n:1:-1) + automatic
    huge_local = sum(automatic) + sum(fixed)
  end function

  ! Without the lock, threads would lose one another's counts.
  integer function next()
    integer, volatile :: before, i
    before = count
    do i = 1, 1000
    end do
    count = before + 1
    next = count
  end function

end module
