C     HEAT CONDUCTION IN A STEEL FIN, BY BACKWARD EULER.
C     A HEAT FLUX ENTERS AT THE LEFT END. THE SIDES LOSE HEAT TO AIR.
C     READS ROD.IN AND WRITES THE TEMPERATURES OF EACH STEP TO ROD.OUT.
      PROGRAM ROD
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (NMAX=2000, COND=45D0, RHOC=3.6D6, TAIR=293.15D0)
      PARAMETER (XLEN=0.2D0, HLOSS=4D3)
      DIMENSION T(NMAX), C(NMAX)
      OPEN (10, FILE='rod.in', STATUS='OLD')
      READ (10,*) N, NSTEP, DT
      IF (N .GT. NMAX) STOP 'TOO MANY CELLS'
      READ (10,*) (T(I), I=1,N)
      OPEN (11, FILE='rod.out')
      DX = XLEN/N
      R = COND*DT/(RHOC*DX*DX)
      S = HLOSS*DT/RHOC
      DO 40 K = 1, NSTEP
         READ (10,*) FLUX
         T(1) = T(1) + FLUX*DT/(RHOC*DX)
C        THE THOMAS ALGORITHM, WITH INSULATED ENDS
         C(1) = R/(1D0 + S + R)
         T(1) = (T(1) + S*TAIR)/(1D0 + S + R)
         DO 20 I = 2, N
            D = 1D0 + S + 2D0*R - R*C(I-1)
            IF (I .EQ. N) D = D - R
            C(I) = R/D
            T(I) = (T(I) + S*TAIR + R*T(I-1))/D
   20    CONTINUE
         DO 30 I = N-1, 1, -1
            T(I) = T(I) + C(I)*T(I+1)
   30    CONTINUE
         WRITE (11,900) K, K*DT
         WRITE (11,910) (T(I), I=1,N)
   40 CONTINUE
      WRITE (*,*) 'NORMAL END'
  900 FORMAT (' STEP', I6, '  TIME =', 1PE14.6)
  910 FORMAT (1P4D19.11)
      END
