package api

// DescribeUserScramCredentials 0 and AlterUserScramCredentials 0. Unlike Kafka, one request may change both of a user's
// mechanisms, which then change together; and a salted password of the wrong length is refused.

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/auth"
	"varve/metadata/model"
	"varve/wire/kafka"
)

func (s *Server) describeUserCredentials(_ *call, req *kmsg.DescribeUserSCRAMCredentialsRequest) kmsg.Response {
	resp, image := kmsg.NewPtrDescribeUserSCRAMCredentialsResponse(), s.metadata.Image()
	asked, repeated := distinct(req.Users, func(u kmsg.DescribeUserSCRAMCredentialsRequestUser) string { return u.Name })
	if len(asked) == 0 {
		for user := range image.Users() {
			asked = append(asked, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: user.Name})
		}
	}
	for _, u := range asked {
		result := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: u.Name}
		var err error
		switch user := image.User(u.Name); {
		case repeated[u.Name]:
			err = kafka.Errorf(kerr.DuplicateResource, "the request names this user more than once")
		case user == nil:
			err = kafka.Errorf(kerr.ResourceNotFound, "there is no such user")
		default:
			for _, v := range user.Verifiers {
				result.CredentialInfos = append(result.CredentialInfos, kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{
					Mechanism: auth.ScramNumber(v.Mechanism), Iterations: int32(v.Iterations)})
			}
		}
		result.ErrorCode, result.ErrorMessage = kafka.Code(err), kafka.Message(err)
		resp.Results = append(resp.Results, result)
	}
	return resp
}

// userChange is all that a request asks for one user, which is done whole or not at all.
type userChange struct {
	name string
	drop []string // mechanisms
	put  []model.Verifier
	// invalid is about the request alone, and absent about the user as last seen.
	invalid, absent error
}

func (s *Server) alterUserCredentials(c *call, req *kmsg.AlterUserSCRAMCredentialsRequest) kmsg.Response {
	changes := userChanges(req)
	denied := s.authorizeOnCluster(c, toAlterCluster)
	var failure error
	if denied == nil {
		ctx, cancel := adminContext(c, 0)
		defer cancel()
		failure = s.metadata.ChangeAccess(ctx, func(image *model.Image) (model.Txn, error) {
			var users []model.User
			for _, change := range changes {
				if user := change.applyTo(image); change.invalid == nil && change.absent == nil {
					users = append(users, user)
				}
			}
			return model.SetUsers(image, users...)
		})
	}
	resp := kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	for _, change := range changes {
		err := cmp.Or(denied, change.invalid, change.absent, failure)
		resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{
			User: change.name, ErrorCode: kafka.Code(err), ErrorMessage: kafka.Message(err)})
	}
	return resp
}

func userChanges(req *kmsg.AlterUserSCRAMCredentialsRequest) (changes []*userChange) {
	byName := map[string]*userChange{}
	changeOf := func(name string) *userChange {
		if byName[name] == nil {
			byName[name] = &userChange{name: name, invalid: model.CheckUserName(name)}
			changes = append(changes, byName[name])
		}
		return byName[name]
	}
	for _, deletion := range req.Deletions {
		if u := changeOf(deletion.Name); u.invalid == nil {
			var mechanism string
			mechanism, u.invalid = u.claim(deletion.Mechanism)
			u.drop = append(u.drop, mechanism)
		}
	}
	for _, upsertion := range req.Upsertions {
		if u := changeOf(upsertion.Name); u.invalid == nil {
			u.invalid = u.upsert(upsertion)
		}
	}
	return changes
}

// claim returns the name of a mechanism, which the change must not have touched yet.
func (u *userChange) claim(number int8) (string, error) {
	mechanism := auth.ScramMechanism(number)
	if mechanism == "" {
		return "", kafka.Errorf(kerr.UnsupportedSaslMechanism, "there is no SCRAM mechanism %d", number)
	}
	if u.touches(mechanism) {
		return "", kafka.Errorf(kerr.DuplicateResource, "the request changes this credential more than once")
	}
	return mechanism, nil
}

func (u *userChange) touches(mechanism string) bool {
	return slices.Contains(u.drop, mechanism) || slices.ContainsFunc(u.put, func(v model.Verifier) bool { return v.Mechanism == mechanism })
}

func (u *userChange) upsert(upsertion kmsg.AlterUserSCRAMCredentialsRequestUpsertion) error {
	mechanism, err := u.claim(upsertion.Mechanism)
	switch {
	case err != nil:
		return err
	case len(u.drop) > 0:
		return kafka.Errorf(kerr.DuplicateResource, "the request both deletes and sets credentials of this user")
	case upsertion.Iterations < auth.MinIterations || upsertion.Iterations > auth.MaxIterations:
		return kafka.Errorf(kerr.UnacceptableCredential, "a credential takes %d to %d iterations", auth.MinIterations, auth.MaxIterations)
	case len(upsertion.Salt) == 0 || len(upsertion.Salt) > auth.MaxSaltBytes:
		return kafka.Errorf(kerr.UnacceptableCredential, "a salt has 1 to %d bytes", auth.MaxSaltBytes)
	case len(upsertion.SaltedPassword) != auth.SaltedBytes(mechanism):
		return kafka.Errorf(kerr.UnacceptableCredential, "a salted password for %s has %d bytes", mechanism, auth.SaltedBytes(mechanism))
	}
	u.put = append(u.put, auth.Salted{Mechanism: mechanism, Iterations: int(upsertion.Iterations), Salt: upsertion.Salt, Password: upsertion.SaltedPassword}.Verifier())
	return nil
}

// applyTo returns the user after the change, and sets absent.
func (u *userChange) applyTo(image *model.Image) model.User {
	user := model.User{Name: u.name}
	if old := image.User(u.name); old != nil {
		user = *old
	}
	if u.absent = nil; slices.ContainsFunc(u.drop, func(mechanism string) bool { return user.Verifier(mechanism) == nil }) {
		u.absent = kafka.Errorf(kerr.ResourceNotFound, "the user has no such credential to delete")
	}
	kept := slices.DeleteFunc(slices.Clone(user.Verifiers), func(v model.Verifier) bool { return u.touches(v.Mechanism) })
	user.Verifiers = slices.Concat(kept, u.put)
	return user
}
