! Writes and reads back text files of measurements: with formats, list-directed, and through internal files.
program tables
  implicit none
  integer, parameter :: dp = kind(1.0d0), rows = 16000
  real(dp), allocatable :: values(:,:)
  real(dp) :: row(4), total
  character(12) :: station
  character(120) :: line
  integer :: unit, i, k, id, status, ids
  allocate(values(4, rows))
  do i = 1, rows
    values(:, i) = [0.25_dp*i, 280 + 15*sin(0.01_dp*i), 1.0e5_dp*exp(-1.0e-4_dp*i), cos(1.0_dp*i)]
  end do
  total = 0
  ids = 0

  open(newunit=unit, file='fixed.txt', status='replace')
  do i = 1, rows
    write(station, '(a, i5.5)') 'site_', mod(i, 977)
    write(unit, '(i8, 1x, a12, 2f12.4, 2es16.7)') i, station, values(:, i)
  end do
  rewind(unit)
  do
    read(unit, '(i8, 1x, a12, 2f12.4, 2es16.7)', iostat=status) id, station, row
    if (status /= 0) exit
    total = total + sum(row)
    ids = ids + mod(id, 7) + len_trim(station)
  end do
  close(unit, status='delete')

  open(newunit=unit, file='free.txt', status='replace')
  do i = 1, rows
    write(unit, *) i, (values(k, i), k = 1, 4)
  end do
  rewind(unit)
  do i = 1, rows
    read(unit, *) id, row
    total = total + sum(row)
    ids = ids + mod(id, 7)
  end do
  close(unit, status='delete')

  open(newunit=unit, file='commas.csv', status='replace')
  do i = 1, rows
    write(unit, '(i0)', advance='no') i
    write(unit, '(*(:, ",", g0.9))') values(:, i)
  end do
  rewind(unit)
  do i = 1, rows
    read(unit, '(a)') line
    read(line, *) id, row
    total = total + sum(row)
    ids = ids + mod(id, 7)
  end do
  close(unit, status='delete')
  print *, total, ids
end program
