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
      CALL ROUTE
      CALL OVERLAY
      END
      SUBROUTINE FILL(V, *)
      DIMENSION V(*)
      COMMON /SHARED/ N, X, Y
      X = V(1)
      Y = V(2)
      RETURN 1
      END
      SUBROUTINE TICK
      M0 = NEXT(1)
      RETURN
      ENTRY TOTAL(M)
      M = NEXT(0)
      CONTAINS
      FUNCTION NEXT(N)
      SAVE KOUNT
      DATA KOUNT /0/
      KOUNT = KOUNT + N
      NEXT = KOUNT
      END FUNCTION
      END
      SUBROUTINE ROUTE
      CHARACTER*3 LINE, SECOND
      ASSIGN 50 TO NEXT
      ASSIGN 70 TO LAYOUT
   40 GO TO NEXT, (50, 60)
   50 WRITE (LINE, LAYOUT) 7
      ASSIGN 60 TO NEXT
      GO TO 40
   60 IF (LINE .NE. '007' .OR. SECOND() .NE. 'TWO') STOP 6
   70 FORMAT (I3.3)
      GO TO 80
      IF (.FALSE.) THEN
   80   LINE = 'IN'
      ELSE
        LINE = 'OUT'
      END IF
      IF (LINE .NE. 'IN') STOP 8
      END
      CHARACTER*3 FUNCTION FIRST()
      CHARACTER*(*) SECOND
      ENTRY SECOND()
      SECOND = 'TWO'
      END
      SUBROUTINE OVERLAY
      TYPE PAIR
        SEQUENCE
        INTEGER :: I, J = 9
      END TYPE
      TYPE(PAIR) P(2)
      DIMENSION K(4)
      EQUIVALENCE (P, K)
      IF (K(4) .NE. 9) STOP 7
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
