package fanout

// check brings the feed up to the channel's head. It tries until the feed ends.
func (f *feed) check(first bool) error {
	if waiters := f.checked.take(); waiters != nil {
		defer close(waiters)
	}
	head, err := f.hub.Head(f.ctx, f.channel)
	if err == nil && linkOf(head).Seq < f.view.tail.Seq {
		if err = f.hub.barrier(f.ctx); err == nil {
			head, err = f.hub.Head(f.ctx, f.channel)
		}
	}
	switch {
	case err != nil:
		f.update(func(v *view) { v.err = err })
	case first:
		f.jump(head, false)
	case linkOf(head) != f.view.tail:
		f.hub.metrics.repairs.Inc()
		err = f.repair(head)
	}
	return err
}

// repair delivers the envelopes between the tail and head, if they chain.
func (f *feed) repair(head *Envelope) error {
	if head != nil && head.Prev == f.view.tail {
		f.deliver([]*Envelope{head})
	}
	for f.view.tail.Seq < linkOf(head).Seq {
		page, err := f.hub.page(f.ctx, channelSubjects(f.channel), f.view.tail.Seq)
		if err != nil {
			return err
		}
		n := 0
		for tail := f.view.tail; n < len(page) && page[n].Prev == tail && tail.Seq < head.Link.Seq; n++ {
			tail = page[n].Link
		}
		if n == 0 {
			break
		}
		f.deliver(page[:n])
	}
	if f.view.tail == linkOf(head) {
		return nil
	}
	// If the tail is still stored, some of what followed it was removed, and each
	// viewer finds that cut for itself. If not, this may be another chain altogether.
	kept := f.view.tail.Seq == 0
	if !kept {
		e, err := f.hub.stored(f.ctx, f.channel, f.view.tail)
		if err != nil {
			return err
		}
		kept = e != nil
	}
	if !kept || linkOf(head).Seq > f.view.tail.Seq { // or else head was read from a deposed leader
		f.jump(head, !kept)
	}
	return nil
}

// jump moves the tail to head without delivering what lies between.
func (f *feed) jump(head *Envelope, reset bool) {
	f.hub.cache.end(f.view.era)
	f.disperse(func(v *view) {
		v.tail, v.latest, v.era = linkOf(head), Link{}, new(era)
		if head != nil {
			v.latest = head.state.Latest
			v.noteRemoval(head)
		}
		if reset {
			v.resets++
		}
	})
}
