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

// A Book stores the total that an [Account] has spent, in memory or on disk. It is safe for concurrent use.
type Book interface {
	Add(Usage)
	// Spent returns the total. known is false if some tokens had no price, or if the total could not be written or read.
	Spent() (total USD, known bool)
}

// NewAccount returns an account in memory, with spent already charged to it. A limit of zero means no limit.
func NewAccount(limit, spent USD) *Account {
	return AccountIn(&memoryBook{usage: Usage{}.WithCost(spent)}, limit)
}

// AccountIn returns an account whose total is stored in book, which other accounts may share. A limit of zero means no limit.
func AccountIn(book Book, limit USD) *Account { return &Account{limit, book} }

// Book returns the store that holds the account's total.
func (a *Account) Book() Book { return a.book }

// Limited reports whether the account has a limit.
func (a *Account) Limited() bool { return a != nil && a.limit != 0 }

// LimitReached reports whether the account has spent its limit, or has a limit and an unknown total. Once true, it stays true.
func (a *Account) LimitReached() bool {
	if !a.Limited() {
		return false
	}
	spent, known := a.book.Spent()
	return !known || spent >= a.limit
}

// Charge adds the cost of u to the account's total.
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

// A Pool is a [Book] that keeps, in a folder's account.json, the total cost of all the runs in that folder. Processes may share it.
type Pool struct {
	Dir string
	// MaxCost is the limit given to [OpenPool] or, if that was zero, the one stored in the folder. Zero means no limit.
	MaxCost USD

	mu       sync.Mutex
	firstErr error // the first failure of Add or Spent to read or write the file
}

// OpenPool reads the total spend stored in dir, which may be empty or not exist yet. It writes nothing; see [Pool.Create].
func OpenPool(dir string, maxCost USD) (*Pool, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	p := &Pool{Dir: abs}
	a, err := p.read()
	p.MaxCost = cmp.Or(maxCost, a.MaxCost)
	if err != nil {
		return p, err
	}
	if a.Spent == nil && p.MaxCost > 0 {
		return p, fmt.Errorf("--max-cost cannot hold, since the cost of the earlier calls in %s is unknown; give --out a new folder", dir)
	}
	return p, nil
}

// Create makes the pool's folder if need be, and stores MaxCost in its account.json.
func (p *Pool) Create() error {
	if err := os.MkdirAll(p.Dir, 0o755); err != nil {
		return err
	}
	return p.update(func(a *storedAccount) { a.MaxCost = cmp.Or(p.MaxCost, a.MaxCost) })
}

// Err returns an error if Add or Spent has failed to read or write the account's file.
func (p *Pool) Err() error {
	if err := p.recordErr(nil); err != nil {
		return fmt.Errorf("the spend could not be counted: %w", err)
	}
	return nil
}

func (p *Pool) path() string { return filepath.Join(p.Dir, accountFile) }

// read returns the stored account, or an empty one if the folder is new or empty.
func (p *Pool) read() (a storedAccount, err error) {
	data, err := files.Read(p.path(), 1<<20)
	if errors.Is(err, fs.ErrNotExist) {
		notEmpty := p.checkEmpty()
		if notEmpty == nil {
			return storedAccount{Format: poolFormat, Spent: new(USD)}, nil
		}
		// The folder is not empty, but another process may have created account.json since the first read, so look again.
		if _, err := os.Stat(p.path()); err != nil {
			return a, notEmpty
		}
		data, err = files.Read(p.path(), 1<<20)
	}
	if err == nil {
		err = json.Unmarshal(data, &a)
	}
	const advice = "mend it, or give --out a new folder"
	switch {
	case a.Format > poolFormat: // checked before err, since a newer format may fail to decode
		return a, version.NewerFormat(p.Dir, a.Format, poolFormat)
	case err != nil:
		return a, fmt.Errorf("reading %s: %w; %s", p.path(), err, advice)
	case a.Format < 1:
		return a, fmt.Errorf("reading %s: it has no format; %s", p.path(), advice)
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

// update changes the stored account under a file lock. If the process dies, the file holds either the old account or the new one.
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

// recordErr stores err if it is the pool's first error, and returns the first error so far.
func (p *Pool) recordErr(err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.firstErr == nil {
		p.firstErr = err
	}
	return p.firstErr
}

// Add adds the cost of u to the stored total. If that fails, [Pool.Err] returns the error and the total becomes unknown.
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

// Spent returns the total that all the folder's runs have paid, and whether that is known.
func (p *Pool) Spent() (USD, bool) {
	a, err := p.read()
	if p.recordErr(err) != nil || a.Spent == nil {
		return 0, false
	}
	return *a.Spent, true
}
