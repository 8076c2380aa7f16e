! Reads the lines of an input deck held in memory: splits, normalizes, counts, sorts and joins them.
module strings
  implicit none
  type :: string
    character(:), allocatable :: text
  end type
  type :: dictionary
    type(string) :: keys(0:8190)
    integer :: counts(0:8190) = 0
  contains
    procedure :: note
  end type
contains
  pure function lower(text)
    character(*), intent(in) :: text
    character(len(text)) :: lower
    integer :: i
    lower = text
    do i = 1, len(text)
      if (text(i:i) >= 'A' .and. text(i:i) <= 'Z') lower(i:i) = achar(iachar(text(i:i)) + 32)
    end do
  end function

  function replaced(text, old, new) result(out)
    character(*), intent(in) :: text, old, new
    character(:), allocatable :: out
    integer :: from, at
    out = ''
    from = 1
    do
      at = index(text(from:), old)
      if (at == 0) exit
      out = out//text(from:from + at - 2)//new
      from = from + at - 1 + len(old)
    end do
    out = out//text(from:)
  end function

  subroutine split(line, parts, n)
    character(*), intent(in) :: line
    character(*), intent(out) :: parts(:)
    integer, intent(out) :: n
    integer :: first, skip, length
    n = 0
    first = 1
    do
      skip = verify(line(first:), ' ,=')
      if (skip == 0) exit
      first = first + skip - 1
      length = scan(line(first:)//' ', ' ,=') - 1
      n = n + 1
      parts(n) = line(first:first + length - 1)
      first = first + length
    end do
  end subroutine

  subroutine note(self, key)
    class(dictionary), intent(inout) :: self
    character(*), intent(in) :: key
    integer :: i, slot
    slot = 0
    do i = 1, len(key)
      slot = mod(31*slot + ichar(key(i:i)), size(self%keys))
    end do
    do while (allocated(self%keys(slot)%text))
      if (self%keys(slot)%text == key) exit
      slot = mod(slot + 1, size(self%keys))
    end do
    if (self%counts(slot) == 0) self%keys(slot)%text = key
    self%counts(slot) = self%counts(slot) + 1
  end subroutine

  recursive subroutine sort(names)
    character(*), intent(inout) :: names(:)
    character(len(names)) :: pivot, held
    integer :: i, j
    if (size(names) < 2) return
    pivot = names((size(names) + 1)/2)
    i = 1
    j = size(names)
    do while (i <= j)
      do while (names(i) < pivot)
        i = i + 1
      end do
      do while (names(j) > pivot)
        j = j - 1
      end do
      if (i > j) exit
      held = names(i)
      names(i) = names(j)
      names(j) = held
      i = i + 1
      j = j - 1
    end do
    call sort(names(:j))
    call sort(names(i:))
  end subroutine
end module

program words
  use strings
  implicit none
  character(6), parameter :: stems(12) = [character(6) :: 'Mesh', 'flux', 'RHO', 'temp', 'Solver', 'dt', &
                                          'wall', 'Inlet', 'tol', 'iter', 'output', 'GRID']
  type(dictionary) :: seen
  character(132) :: line
  character(24) :: parts(16)
  character(24), allocatable :: names(:)
  character(:), allocatable :: report
  integer :: seed, i, k, n, switches
  seed = 7
  switches = 0
  allocate(names(120000))
  do i = 1, size(names)
    call invent_line()
    call read_line(names(i))
  end do
  call sort(names)
  report = ''
  do i = 2, size(names)
    if (names(i) /= names(i - 1)) call list(names(i))
  end do
  print *, switches, count(seen%counts > 0), maxval(seen%counts), len(report), index(report, 'wall_dt', back=.true.)
contains
  subroutine invent_line()
    line = ''
    k = pick(4)
    line(k:) = word()//' ='
    do k = 1, pick(5)
      line = trim(line)//' '//word()//','
    end do
    if (pick(3) == 1) line = trim(line)//'  ! '//word()
  end subroutine

  subroutine read_line(name)
    character(*), intent(out) :: name
    if (index(line, '!') > 0) line(index(line, '!'):) = ''
    call split(replaced(lower(trim(adjustl(line))), '_tol', '_tolerance'), parts, n)
    do k = 1, n
      call seen%note(trim(parts(k)))
      select case (parts(k)(:index(parts(k), '_') - 1))
      case ('mesh', 'grid')
        switches = switches + 1
      case ('solver')
        switches = switches + len_trim(parts(k))
      end select
    end do
    name = parts(1)
  end subroutine

  subroutine list(name)
    character(*), intent(in) :: name
    report = report//trim(name)//';'
  end subroutine

  integer function pick(n)
    integer, intent(in) :: n
    seed = int(mod(48271_8*seed, 2147483647_8))
    pick = 1 + mod(seed, n)
  end function

  function word()
    character(:), allocatable :: word
    integer :: first, second, digit
    first = pick(12)
    second = pick(12)
    digit = pick(9)
    word = trim(stems(first))//'_'//trim(stems(second))//achar(iachar('0') + digit)
  end function
end program
