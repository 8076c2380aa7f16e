C     STORAGE ASSOCIATION AND OLD CONTROL FLOW, IN FIXED FORM
      PROGRAM LEGACY
      DIMENSION A(4), K(2)
      INTEGER*8 WHOLE
      COMMON /SHARED/ N, B(2)
      EQUIVALENCE (WHOLE, K)
      EXTERNAL HALF
      DATA A /2*1.0, 3.0,
     &        4.0/
      TWICE(X) = 2*X
      K(1) = 5
      K(2) = 0
      IF (WHOLE .NE. 5 .OR. N .NE. 3) STOP 1
      CALL FILL(A(3), *10)
      STOP 2
   10 IF (TWICE(B(2)) .NE. 8.0) STOP 3
      DO 20 I = 1, 3
   20 CALL TICK
      CALL TOTAL(M)
      IF (M - 3) 30, 40, 30
   30 STOP 4
   40 IF (CALLER(HALF) .NE. 2.0) STOP 5
      END
      SUBROUTINE FILL(V, *)
      DIMENSION V(*)
      COMMON /SHARED/ N, X, Y
      X = V(1)
      Y = V(2)
      RETURN 1
      END
      SUBROUTINE TICK
      SAVE KOUNT
      DATA KOUNT /0/
      KOUNT = KOUNT + 1
      RETURN
      ENTRY TOTAL(M)
      M = KOUNT
      END
      FUNCTION HALF(X)
      HALF = X/2
      END
      FUNCTION CALLER(F)
      CALLER = F(4.0)
      END
      BLOCK DATA
      COMMON /SHARED/ N, B(2)
      DATA N /3/
      END
