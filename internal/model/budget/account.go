package budget

import "sync"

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
	return AccountIn(&memory{usage: Usage{}.Costing(spent)}, limit)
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

type memory struct {
	mu    sync.Mutex
	usage Usage
}

func (m *memory) Add(u Usage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.usage.Add(u)
}

func (m *memory) Spent() (USD, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usage.Cost()
}
