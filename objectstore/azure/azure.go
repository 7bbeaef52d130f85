// Package azure is the object store on Azure Blob Storage.
package azure

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"varve/objectstore/remote"
)

// Config says where the store is. The credentials are AZURE_STORAGE_KEY, or else the SDK's default chain.
type Config struct {
	Container string
	// Prefix is the folder within the container, with no slash at either end. It may be empty.
	Prefix string
	// Account defaults to AZURE_STORAGE_ACCOUNT, and Endpoint to the account's in Azure's public cloud.
	Account, Endpoint string
	// Tier is the access tier of large objects, in capitals, and EncryptionScope the scope of all. Empty means the
	// account's default.
	Tier, EncryptionScope string
}

// Store is an [varve/objectstore.Store].
type Store struct {
	client    *container.Client
	container string
	prefix    string // empty, or ends in a slash
	tier      blob.AccessTier
	scope     *blob.CPKScopeInfo
}

var (
	containerName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{1,61}[a-z0-9]$`)
	accountName   = regexp.MustCompile(`^[a-z0-9]{3,24}$`)
)

// Open makes no network call: credentials are fetched by the first request.
func Open(cfg Config) (*Store, error) { return open(cfg, remote.UsualPatience()) }

func open(cfg Config, patience remote.Patience) (*Store, error) {
	cfg.Account = cmp.Or(cfg.Account, os.Getenv("AZURE_STORAGE_ACCOUNT"))
	tier, known := map[string]blob.AccessTier{"": "", "HOT": blob.AccessTierHot, "COOL": blob.AccessTierCool, "COLD": blob.AccessTierCold}[cfg.Tier]
	switch {
	case !containerName.MatchString(cfg.Container):
		return nil, errors.New("a container's name is 3 to 63 small letters, digits or hyphens; the account goes in ?account=")
	case !accountName.MatchString(cfg.Account):
		return nil, errors.New("no account: add its name of 3 to 24 letters and digits, as in ?account=events, or set AZURE_STORAGE_ACCOUNT")
	case !known:
		return nil, errors.New("storage_class must be one that can be read at once: hot, cool, cold")
	}
	store := &Store{container: cfg.Container, tier: tier}
	if cfg.EncryptionScope != "" {
		store.scope = &blob.CPKScopeInfo{EncryptionScope: &cfg.EncryptionScope}
	}
	var err error
	if store.prefix, err = remote.Folder(cfg.Prefix); err != nil {
		return nil, err
	}
	store.client, err = connect(cfg, &container.ClientOptions{ClientOptions: azcore.ClientOptions{
		Transport: &http.Client{Transport: patience.Transport()},
		Retry:     policy.RetryOptions{MaxRetries: remote.MaxAttempts - 1, RetryDelay: patience.Backoff, MaxRetryDelay: patience.MaxBackoff()},
	}})
	if err != nil {
		return nil, err
	}
	return store, nil
}

func connect(cfg Config, options *container.ClientOptions) (*container.Client, error) {
	address, err := cfg.address()
	if err != nil {
		return nil, err
	}
	if key := strings.TrimSpace(os.Getenv("AZURE_STORAGE_KEY")); key != "" {
		credential, err := container.NewSharedKeyCredential(cfg.Account, key)
		if err != nil {
			return nil, fmt.Errorf("AZURE_STORAGE_KEY must be the account's key, in base64: %w", err)
		}
		return container.NewClientWithSharedKeyCredential(address, credential, options)
	}
	if !strings.HasPrefix(address, "https:") {
		return nil, errors.New("an http:// endpoint needs AZURE_STORAGE_KEY, because tokens are sent only over https")
	}
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return nil, fmt.Errorf("reading the Azure variables: %w", err)
	}
	return container.NewClient(address, credential, options)
}

// address is the container's URL. A host that cannot be named after the account, as an emulator's, has it in the path.
func (cfg Config) address() (string, error) {
	service, err := url.Parse(cmp.Or(cfg.Endpoint, "https://"+cfg.Account+".blob.core.windows.net"))
	if err != nil {
		return "", err
	}
	if host := service.Hostname(); strings.Trim(service.Path, "/") == "" && (net.ParseIP(host) != nil || !strings.Contains(host, ".")) {
		service = service.JoinPath(cfg.Account)
	}
	return service.JoinPath(cfg.Container).String(), nil
}
