package broker

import "varve/broker/audit"

func (n *Node) openAudit() (err error) {
	if n.audit, err = audit.New(n.logger, n.meter); err != nil {
		return err
	}
	n.onClose(n.audit.Close)
	return nil
}
