module words
  implicit none
contains
  function shout(s) result(r)
    character(*), intent(in) :: s
    character(len(s) + 1) :: r
    r = s//'!'
  end function
  function joined(list) result(r)
    character(*), intent(in) :: list(:)
    character(:), allocatable :: r
    integer :: i
    r = ''
    do i = 1, size(list)
      r = r//trim(list(i))
    end do
  end function
  subroutine pairs(p)
    character(2) :: p(3)
    p(3) = p(1)
  end subroutine
end module

character(*) function stars()
  stars = repeat('*', len(stars))
end function

program text
  use words
  implicit none
  character(6) :: s
  character(3) :: list(3)
  character(:), allocatable :: d, many(:)
  character(4), external :: stars
  integer :: n

  s = 'ab'
  if (s /= 'ab' .or. len_trim(s) /= 2 .or. s >= 'ab!') error stop
  s(2:) = s
  if (s /= 'aab') error stop
  if (adjustr(s) /= '   aab' .or. index(s, 'b') /= 3) error stop
  d = shout(trim(s))
  d = d(2:)
  if (len(d) /= 3 .or. d /= 'ab!') error stop
  list = ['one', 'a  ', 'to ']
  if (joined(list) /= 'oneato' .or. joined(list(:)(1:1)) /= 'oat') error stop
  list = list(1)(2:)
  if (any(list /= 'ne')) error stop
  n = 2
  many = [character(n) :: 'xyz', 'b']//'.'
  if (len(many) /= 3 .or. many(2) /= 'b .' .or. maxval(many) /= 'xy.') error stop
  if (max('a', 'ab') /= 'ab' .or. any(minloc(many) /= 2)) error stop
  s = 'abcdef'
  call pairs(s)
  if (s /= 'abcdab' .or. stars() /= '****') error stop
  if (any(transfer(s(1:2), ['x']) /= ['a', 'b']) .or. achar(iachar(s(1:1)) + 1) /= 'b') error stop
  select case (s(1:n))
  case ('a':'aa')
    error stop
  case ('ab')
  case default
    error stop
  end select
end program
