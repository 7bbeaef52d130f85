package broker

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"varve/broker/audit"
	"varve/broker/auth"
	"varve/metadata/model"
	"varve/metadata/settings"
)

func (n *Node) openAudit() (err error) {
	if n.audit, err = audit.New(n.settings.Audit, n.logger, n.meter); err != nil {
		return err
	}
	n.onClose(n.audit.Close)
	return nil
}

func (n *Node) openAuthenticator() {
	n.authenticator = auth.New(n.settings.Listeners, n.metadata.Image, n.logger)
	n.onClose(n.authenticator.Close)
	n.metadata.Follow(n.authenticator.Follow)
}

// seedUsers comes after any restore, and before any client. A replay broker has the users of its bucket and no others.
func (n *Node) seedUsers(ctx context.Context, adminPassword string) error {
	if n.settings.Replay {
		if adminPassword != "" {
			n.logger.Info("the administrator's password is ignored: a replay broker takes its users from the bucket")
		}
		return nil
	}
	if adminPassword == "" && !n.settings.Authenticates() && !n.authorizer.On() {
		return nil
	}
	if err := n.metadata.ChangeAccess(ctx, func(image *model.Image) (model.Txn, error) {
		return model.SetDecoyKey(image, rand.Text()), nil
	}); err != nil {
		return err
	}
	if adminPassword == "" {
		takesPasswords := slices.ContainsFunc(n.settings.Listeners, func(l settings.Listener) bool {
			return l.Offers(settings.Plain) || slices.ContainsFunc(auth.ScramMechanisms(), l.Offers)
		})
		if takesPasswords && n.metadata.Image().UsersRevision() == 0 {
			n.logger.Warn("the cluster has no users, so no password lets anybody in; set varve.admin.password.file or " + settings.AdminPasswordVariable)
		}
		return nil
	}
	name, applied := n.settings.Login.AdminUser, false
	if err := n.metadata.ChangeAccess(ctx, func(image *model.Image) (model.Txn, error) {
		txn, err := auth.SeedAdmin(image, name, adminPassword)
		applied = !txn.Empty()
		return txn, err
	}); err != nil {
		return fmt.Errorf("cannot set up the first administrator: %w", err)
	}
	if applied {
		n.audit.Changed(audit.Actor{}, "Start", fmt.Sprintf("the password of %q is now the one in this node's configuration", name), "ok")
	}
	return nil
}
