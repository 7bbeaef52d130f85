package auth

import (
	"fmt"
	"strings"

	"varve/metadata/model"
	"varve/metadata/settings"
)

// AdminPassword returns the first administrator's password, or "" if the node was given none.
func AdminPassword(config settings.Login) (password string, err error) {
	switch {
	case config.AdminPassword != "":
		password, err = ReadSecret(settings.AdminPasswordVariable, strings.NewReader(config.AdminPassword))
	case config.AdminPasswordFile != "":
		password, err = ReadSecretFile(config.AdminPasswordFile)
	}
	if err != nil {
		return "", fmt.Errorf("the first administrator's password: %w", err)
	}
	return password, nil
}

// SeedAdmin gives a user the password of a node's configuration, unless the user was last given this very one. So a
// password that was changed through the API outlasts restarts, and a changed file lets a locked-out operator back in.
func SeedAdmin(image *model.Image, name, password string) (model.Txn, error) {
	if user := image.User(name); user != nil && user.Seed != nil {
		if same, err := matches(user.Seed, password); same || err != nil {
			return model.Txn{}, err
		}
	}
	user := model.User{Name: name}
	for _, mechanism := range ScramMechanisms() {
		salted, err := Salt(mechanism, password)
		if err != nil {
			return model.Txn{}, err
		}
		user.Verifiers = append(user.Verifiers, salted.Verifier())
	}
	user.Seed = &user.Verifiers[0]
	return model.SetUsers(image, user)
}
