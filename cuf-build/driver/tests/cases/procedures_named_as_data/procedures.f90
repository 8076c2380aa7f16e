subroutine solve() ! error: `solve` names both a procedure and a `common` block
  call elsewhere() ! error: `elsewhere` names both
end subroutine
