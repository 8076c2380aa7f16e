module labelled
  integer, bind(c, name='total') :: sum_so_far
contains
  subroutine add() bind(c, name='total') ! error: `total` names both a procedure and
  end subroutine
end module

subroutine start()
  common /solve/ a
  common /elsewhere/ b
  call solve()
end subroutine
