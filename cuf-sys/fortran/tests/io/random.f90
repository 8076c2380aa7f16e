! Does each transfer that random.rs lists in the file `cases`, and prints what came of it.
program judge
  implicit none
  character(200) :: form, input
  character(400) :: records(8)
  character(1) :: action
  integer(1) :: raw(48)
  integer :: code, bytes, n, status, length, j

  open(10, file='cases', status='old')
  do
    read(10, *, iostat=status) action, code, bytes, n, length, raw(:n*bytes)
    if (status /= 0) exit
    read(10, '(a)') form, input
    records = '#'
    select case (code)
@CASES@
    end select
    if (status /= 0) then
      print '(a, i0)', 'status ', status
    else if (action == 'r') then
      print '(*(z2.2))', raw(:n*bytes)
    else
      print '(*(a, "|"))', (trim(records(j)), j = 1, size(records))
    end if
  end do
end program
