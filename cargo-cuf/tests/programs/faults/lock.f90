use omp_lib
integer(omp_lock_kind) :: lock
call omp_init_lock(lock)
call omp_set_lock(lock)
call omp_set_lock(lock) ! fault: the lock is already set
end
