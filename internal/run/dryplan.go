package run

// NewDryPlan makes only a dry run's read-only checks, for a caller that needs to know the tasks. The plan cannot be run.
func NewDryPlan(o Options) (*Plan, error) {
	p := newPlan(o)
	if err := inOrder(p.readOnlyChecks, p.findHarnesses); err != nil {
		return nil, err
	}
	return p, nil
}
