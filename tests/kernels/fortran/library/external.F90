attributes(device) subroutine add_to_each(n, a, amount)
  integer, value :: n
  integer :: a(n), amount
  a = a + amount
end subroutine

attributes(global) subroutine outside_any_module(a)
  integer a(*)
  i = threadIdx%x
  a(i) = TILE*i
end subroutine

program skipped
  use cudafor
  integer, device, allocatable :: a(:)
  allocate (a(4))
  call outside_any_module<<<1, 4>>>(a)
end program
