package azure

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc64"
	"io"
	"iter"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"varve/objectstore"
	"varve/objectstore/remote"
)

// crc64Polynomial is that of CRC-64/NVME, which Azure checks uploads with.
const crc64Polynomial = 0x9A6C9329AC4BC9B5

func (s *Store) blob(name string) *blockblob.Client {
	return s.client.NewBlockBlobClient(s.prefix + name)
}

// Put implements [objectstore.Store].
func (s *Store) Put(ctx context.Context, name string, body io.ReaderAt, size int64) error {
	if err := objectstore.OpPut.Check(ctx, name); err != nil {
		return err
	}
	if size > remote.PartsAbove {
		return s.explain(objectstore.OpPut, name, s.putInBlocks(ctx, name, body, size))
	}
	return s.explain(objectstore.OpPut, name, s.putWhole(ctx, name, io.NewSectionReader(body, 0, size), nil))
}

// Create implements [objectstore.Store].
func (s *Store) Create(ctx context.Context, name string, body []byte) error {
	if err := objectstore.OpCreate.Check(ctx, name); err != nil {
		return err
	}
	absent := &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	return s.explain(objectstore.OpCreate, name, s.putWhole(ctx, name, io.NewSectionReader(bytes.NewReader(body), 0, int64(len(body))), absent))
}

func (s *Store) putWhole(ctx context.Context, name string, body *io.SectionReader, conditions *blob.AccessConditions) error {
	sum, err := checksum(body)
	if err != nil {
		return err
	}
	_, err = s.blob(name).Upload(ctx, streaming.NopCloser(body), &blockblob.UploadOptions{
		TransactionalValidation: sum, AccessConditions: conditions, Tier: s.tierFor(body.Size()), CPKScopeInfo: s.scope,
	})
	return err
}

// putInBlocks has nothing to abort: Azure drops blocks that are not committed within a week.
func (s *Store) putInBlocks(ctx context.Context, name string, body io.ReaderAt, size int64) error {
	target := s.blob(name)
	ids, err := remote.InParts(ctx, body, size, func(ctx context.Context, i int, block *io.SectionReader) (string, error) {
		sum, err := checksum(block)
		if err != nil {
			return "", err
		}
		id := base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, uint32(i)))
		_, err = target.StageBlock(ctx, id, streaming.NopCloser(block), &blockblob.StageBlockOptions{TransactionalValidation: sum, CPKScopeInfo: s.scope})
		return id, err
	})
	if err == nil {
		_, err = target.CommitBlockList(ctx, ids, &blockblob.CommitBlockListOptions{Tier: s.tierFor(size), CPKScopeInfo: s.scope})
	}
	return err
}

func (s *Store) tierFor(size int64) *blob.AccessTier {
	if tier := remote.ClassFor(s.tier, size); tier != "" {
		return &tier
	}
	return nil
}

// checksum is computed here because the SDK's own way holds the whole body in memory.
func checksum(body *io.SectionReader) (blob.TransferValidationType, error) {
	sum := crc64.New(crc64.MakeTable(crc64Polynomial))
	err := remote.Copy(sum, body)
	return blob.TransferValidationTypeCRC64(sum.Sum64()), err
}

// Get implements [objectstore.Store].
func (s *Store) Get(ctx context.Context, name string, pos, length int64) (io.ReadCloser, error) {
	return remote.Get(ctx, name, pos, length, func(first, count int64) (remote.Reply, error) {
		object, err := s.blob(name).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: first, Count: count}})
		if err != nil {
			return remote.Reply{}, s.explain(objectstore.OpGet, name, err)
		}
		reply, err := remote.ParseReply(object.Body, object.ContentRange, object.ContentLength)
		return reply, objectstore.OpGet.Wrap(name, err)
	})
}

// List implements [objectstore.Store].
func (s *Store) List(ctx context.Context, prefix, after string) iter.Seq2[objectstore.Object, error] {
	return remote.List(ctx, s.prefix, prefix, after, func(prefix, from string, visit func(string, int64) bool) error {
		options := &container.ListBlobsFlatOptions{Prefix: &prefix}
		if from != "" {
			options.StartFrom = &from
		}
		for pages := s.client.NewListBlobsFlatPager(options); pages.More(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return err
			}
			if page.Segment == nil {
				return errors.New("the store's reply is not a listing")
			}
			for _, item := range page.Segment.BlobItems {
				if item.Name == nil || item.Properties == nil || item.Properties.ContentLength == nil {
					return errors.New("the store lists a blob without a name or a size")
				}
				if !visit(*item.Name, *item.Properties.ContentLength) {
					return nil
				}
			}
		}
		return nil
	}, s.explain)
}

// Delete implements [objectstore.Store].
func (s *Store) Delete(ctx context.Context, names ...string) error {
	return remote.DeleteEach(ctx, names, func(ctx context.Context, name string) error {
		_, err := s.blob(name).Delete(ctx, nil)
		if err = s.explain(objectstore.OpDelete, name, err); errors.Is(err, objectstore.ErrNotFound) {
			return nil
		}
		return err
	})
}
