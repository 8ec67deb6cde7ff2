// Logs which statements each test runs, in a file that is mapped into memory. So casebook can read
// it at any stop, and a panic loses nothing. It takes no lock and allocates nothing after its start.
//
// It may be compiled as part of the user's package, so every name has a prefix. Keep the layout in
// step with coverage/log.rs.

package casebook

import (
	casebookAtomic "sync/atomic"
	casebookSyscall "syscall"
	casebookUnsafe "unsafe"
)

const (
	casebookVariable = "CASEBOOK_COVERAGE"
	casebookCapacity = 1 << 22
	casebookSlots    = 1 << 18
	casebookProbes   = 8
	casebookMaxName  = 4096
	// An entry with this bit starts the turn of a test. Its `first` is the length of the name that follows.
	casebookTurn = 1 << 63
	// One with this bit too starts a round of a loop in the same test, and has no name.
	casebookRound     = 1 << 62
	casebookMaxRounds = 2000
)

// A statement, with the first and the last step of one turn in which it ran.
type casebookEntry struct {
	key         uint64
	first, last uint32
}

type casebookFile struct {
	count uint32
	// Where the entries of this turn start.
	start uint32
	step  uint64
	// The hash of the name of the test whose turn it is.
	test    uint64
	rounds  uint64
	entries [casebookCapacity]casebookEntry
	// Finds a statement's entry by its key.
	slots [casebookSlots]uint32
}

// CasebookTest is the test that a function works for. Its zero value leaves the turn as it is.
type CasebookTest struct {
	name string
	hash uint64
}

var casebookLog = casebookOpen()

func casebookOpen() *casebookFile {
	path, _ := casebookSyscall.Getenv(casebookVariable)
	// A child that runs this binary again would take the turn.
	casebookSyscall.Unsetenv(casebookVariable)
	file, err := casebookSyscall.Open(path, casebookSyscall.O_RDWR, 0)
	if err != nil {
		return nil
	}
	defer casebookSyscall.Close(file)
	const size = int(casebookUnsafe.Sizeof(casebookFile{}))
	if casebookSyscall.Ftruncate(file, int64(size)) != nil {
		return nil
	}
	access := casebookSyscall.PROT_READ | casebookSyscall.PROT_WRITE
	memory, err := casebookSyscall.Mmap(file, 0, size, access, casebookSyscall.MAP_SHARED)
	if err != nil {
		return nil
	}
	log := (*casebookFile)(casebookUnsafe.Pointer(&memory[0]))
	log.turn(CasebookTest{}, 0)
	return log
}

func (log *casebookFile) claim(count uint32) (uint32, bool) {
	if log.count > casebookCapacity {
		return 0, false
	}
	end := casebookAtomic.AddUint32(&log.count, count)
	return end - count, end <= casebookCapacity
}

func (log *casebookFile) turn(test CasebookTest, key uint64) {
	log.test, log.rounds = test.hash, 0
	log.mark(key, test.name)
}

func (log *casebookFile) mark(key uint64, name string) {
	size := uint32(len(name))
	count := 1 + (size+15)/16
	at, ok := log.claim(count)
	if !ok {
		return
	}
	for i := uint32(0); i < size; i++ {
		(*[16]byte)(casebookUnsafe.Pointer(&log.entries[at+1+i/16]))[i%16] = name[i]
	}
	log.entries[at].first = size
	log.entries[at].key = casebookTurn | key
	log.start = at + count
}

// CasebookNamed is the test of this name.
func CasebookNamed(name string) CasebookTest {
	if len(name) > casebookMaxName {
		name = name[:casebookMaxName]
	}
	test := CasebookTest{name: name}
	for i := 0; i < len(name); i++ {
		test.hash = (test.hash ^ uint64(name[i]) ^ 0x100) * 0x100000001b3
	}
	return test
}

// CasebookOf is the test that a *testing.T stands for.
func CasebookOf(isSet bool, t interface{ Name() string }) CasebookTest {
	if !isSet {
		return CasebookTest{}
	}
	return CasebookNamed(t.Name())
}

// CasebookStep comes before each statement of a test, or of `main`.
func CasebookStep(test CasebookTest, key uint64) {
	if log := casebookLog; log != nil {
		if test.name != "" && test.hash != log.test {
			log.turn(test, key)
		}
		log.step++
		CasebookLine(key)
	}
}

// CasebookRound comes first in the body of a test's loop, which may go through a table of cases.
func CasebookRound(test CasebookTest, key uint64) {
	log := casebookLog
	if log == nil || (test.name != "" && test.hash != log.test) {
		return
	}
	if log.rounds++; log.rounds <= casebookMaxRounds && log.count < casebookCapacity/2 {
		log.mark(casebookRound|key, "")
	}
}

// CasebookLine comes before any other statement. Goroutines that race may log it twice.
func CasebookLine(key uint64) {
	log := casebookLog
	if log == nil {
		return
	}
	step := uint32(log.step)
	slot := (key * 0x9e3779b97f4a7c15) >> 40
	for probe := 0; probe < casebookProbes; probe++ {
		slot = (slot + 1) % casebookSlots
		at := log.slots[slot]
		if at < log.start {
			break
		}
		if entry := &log.entries[at]; entry.key == key {
			if entry.last != step {
				entry.last = step
			}
			return
		}
	}
	if at, ok := log.claim(1); ok {
		log.entries[at] = casebookEntry{key, step, step}
		log.slots[slot] = at
	}
}
