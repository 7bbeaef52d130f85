package history

// checkShown takes in that a read_committed consumer got a transaction's record.
func (c *checker) checkShown(pass *Pass, poll Poll, record Record, send *Send) {
	c.shown[send.Transaction] = true
	switch t := send.Transaction; {
	case t.Outcome == Failed:
		c.flag(AbortedRead, pass.Partition, "after %s, %s read %d at offset %d, which %s never committed",
			poll.Ended, pass.Consumer, record.Value, record.Offset, send.Producer)
	case poll.Ended < t.CommitAsked:
		c.flag(ReadBeforeCommit, pass.Partition, "after %s, %s read %d at offset %d, which %s asked to commit after %s",
			poll.Ended, pass.Consumer, record.Value, record.Offset, send.Producer, t.CommitAsked)
	}
}

// isCommitted lets consumers settle what a producer could not learn: one record shown commits the whole transaction.
func (c *checker) isCommitted(value Value) bool {
	t := c.sendOf(value).Transaction
	return t == nil || t.Outcome == Succeeded || t.Outcome == Unknown && c.shown[t]
}

func (c *checker) findCommitted() {
	for partition, log := range c.logs {
		for _, s := range log {
			if c.isCommitted(s.value) {
				c.committedLogs[partition] = append(c.committedLogs[partition], s)
			}
		}
	}
}

// checkFencing requires that no commit took effect which was asked for after its producer had a successor.
func (c *checker) checkFencing() {
	for _, send := range c.Sends {
		if t := send.Transaction; t != nil && t.Fenced != 0 && t.Fenced < t.CommitAsked && c.isCommitted(send.Value) {
			c.flag(ZombieCommit, send.Partition, "%s was fenced after %s, and then committed %d", send.Producer, t.Fenced, send.Value)
		}
	}
}

// checkCopies requires one committed copy of each committed record of the copied topic, and none of any other. That
// holds only if a transaction's offsets share the outcome of its records.
func (c *checker) checkCopies() {
	copies := map[Value][]Value{}
	for _, send := range c.Sends {
		if send.CopyOf != 0 && c.isCommitted(send.Value) {
			copies[send.CopyOf] = append(copies[send.CopyOf], send.Value)
		}
	}
	for _, send := range c.Sends {
		s, landed := c.ofValue[send.Value]
		want := 0
		if landed && c.isCommitted(send.Value) {
			want = 1
		}
		if got := copies[send.Value]; c.Copied != "" && send.Partition.Topic == c.Copied && len(got) != want {
			c.flag(WrongCopies, send.Partition, "%d at offset %d should have %d committed copies, and has %v", send.Value, s.offset, want, got)
		}
	}
}

func (c *checker) checkRests() {
	for _, rest := range c.Rests {
		if rest.LastStable != rest.End {
			c.flag(StuckStable, rest.Partition, "it stays at %d, and the end is %d", rest.LastStable, rest.End)
		}
	}
}
