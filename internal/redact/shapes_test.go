package redact

import "testing"

func TestEveryProbeHasABitInTheSieve(t *testing.T) {
	for i, probe := range probes {
		if likelyProbes(probe.start+"....")>>i&1 == 0 {
			t.Errorf("the sieve misses %q", probe.start)
		}
	}
}
