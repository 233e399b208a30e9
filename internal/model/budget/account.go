package budget

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/version"
)

// An Account is a limit on cost that episodes share. It is safe for concurrent use, and a nil one has no limit.
type Account struct {
	limit USD
	book  Book
}

// A Book holds what an account has spent. It is safe for concurrent use.
type Book interface {
	Add(Usage)
	// Spent is not known if some of it had no price, or could not be written or read.
	Spent() (total USD, known bool)
}

// NewAccount returns an account of which some may already be spent. A limit of zero is none.
func NewAccount(limit, spent USD) *Account {
	return AccountIn(&memoryBook{usage: Usage{}.Costing(spent)}, limit)
}

// AccountIn returns an account whose book others may write too.
func AccountIn(book Book, limit USD) *Account { return &Account{limit, book} }

// Book returns where the account is kept.
func (a *Account) Book() Book { return a.book }

// Limited reports whether there is a limit.
func (a *Account) Limited() bool { return a != nil && a.limit != 0 }

// Reached reports whether the limit is spent. It then stays so.
func (a *Account) Reached() bool {
	if !a.Limited() {
		return false
	}
	spent, known := a.book.Spent()
	return !known || spent >= a.limit
}

// Charge records what was paid.
func (a *Account) Charge(u Usage) {
	if a != nil {
		a.book.Add(u)
	}
}

type memoryBook struct {
	mu    sync.Mutex
	usage Usage
}

func (m *memoryBook) Add(u Usage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.usage.Add(u)
}

func (m *memoryBook) Spent() (USD, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usage.Cost()
}

const (
	poolFormat  = 1
	accountFile = "account.json"
)

// storedAccount is what account.json holds.
type storedAccount struct {
	Format  int  `json:"format"`
	MaxCost USD  `json:"max_cost_usd,omitempty"`
	Spent   *USD `json:"spent_usd"` // null once some tokens had no price
}

// A Pool is a [Book] on the disk. It keeps the spend of all the runs in one folder, whichever process makes them.
type Pool struct {
	Dir string
	// MaxCost is the limit that was asked for, or else the latest one. Zero is none.
	MaxCost USD

	mu       sync.Mutex
	firstErr error // the first failure to keep the book
}

// OpenPool looks at a pool's folder, which may be new or empty, and writes nothing.
func OpenPool(dir string, maxCost USD) (*Pool, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	p := &Pool{Dir: abs}
	a, err := p.read()
	p.MaxCost = cmp.Or(maxCost, a.MaxCost)
	if err == nil && a.Spent == nil && p.MaxCost > 0 {
		err = fmt.Errorf("--max-cost cannot hold, since the cost of the earlier calls in %s is unknown; give --out a new folder", dir)
	}
	return p, err
}

// Create makes the folder if need be, and stores the limit.
func (p *Pool) Create() error {
	if err := os.MkdirAll(p.Dir, 0o755); err != nil {
		return err
	}
	return p.update(func(a *storedAccount) { a.MaxCost = cmp.Or(p.MaxCost, a.MaxCost) })
}

// Err reports whether some of the spend could not be counted.
func (p *Pool) Err() error {
	if err := p.recordErr(nil); err != nil {
		return fmt.Errorf("the spend could not be counted: %w", err)
	}
	return nil
}

func (p *Pool) path() string { return filepath.Join(p.Dir, accountFile) }

// read gives an empty account for a new or empty folder.
func (p *Pool) read() (a storedAccount, err error) {
	data, err := files.Read(p.path(), 1<<20)
	if errors.Is(err, fs.ErrNotExist) {
		if err = p.checkEmpty(); err == nil {
			return storedAccount{Format: poolFormat, Spent: new(USD)}, nil
		} else if _, absent := os.Stat(p.path()); absent != nil {
			return a, err
		}
		data, err = files.Read(p.path(), 1<<20) // another call has just begun here
	}
	if err == nil {
		err = json.Unmarshal(data, &a)
	}
	switch {
	case a.Format > poolFormat:
		return a, version.NewerFormat(p.Dir, a.Format, poolFormat)
	case err != nil || a.Format < 1:
		return a, fmt.Errorf("reading %s: %w; mend it, or give --out a new folder", p.path(), cmp.Or(err, errors.New("it has no format")))
	}
	return a, nil
}

func (p *Pool) checkEmpty() error {
	entries, err := os.ReadDir(p.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("--out must name a folder: %w", err)
	}
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), accountFile+".") {
			return fmt.Errorf("%s holds other files, such as %q; give --out a new or empty folder, or one that this command made", p.Dir, e.Name())
		}
	}
	return nil
}

// update leaves the old account or the whole new one, whenever the process dies.
func (p *Pool) update(change func(*storedAccount)) error {
	ctx, cancel := context.WithTimeoutCause(context.Background(), time.Minute, errors.New("another process has held it for a minute"))
	defer cancel()
	release, err := files.WaitForLock(ctx, p.path()+".lock")
	if err != nil {
		return fmt.Errorf("locking %s: %w", p.path(), err)
	}
	defer release()
	a, err := p.read()
	if err != nil {
		return err
	}
	change(&a)
	return files.SaveJSON(p.path(), a)
}

// recordErr notes err, and returns the first that was not nil.
func (p *Pool) recordErr(err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.firstErr = cmp.Or(p.firstErr, err)
	return p.firstErr
}

// Add leaves it to Spent and Err to report a failure.
func (p *Pool) Add(u Usage) {
	cost, known := u.Cost()
	_ = p.recordErr(p.update(func(a *storedAccount) {
		if known && a.Spent != nil {
			*a.Spent = a.Spent.Plus(cost)
		} else {
			a.Spent = nil
		}
	}))
}

// Spent is what all have paid.
func (p *Pool) Spent() (USD, bool) {
	a, err := p.read()
	if p.recordErr(err) != nil || a.Spent == nil {
		return 0, false
	}
	return *a.Spent, true
}
