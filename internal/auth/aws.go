package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
)

func (c Credentials) sigV4(config *configv1.AwsAuth) egress.Authorizer {
	signer, identity := v4.NewSigner(), sync.OnceValues(func() (aws.CredentialsProvider, error) { return c.awsIdentity(config) })
	return func(req *http.Request) error {
		provider, err := identity()
		if err != nil {
			return fault.New(fault.Refused, "cannot read the AWS settings: %w", err)
		}
		ctx, cancel := context.WithTimeout(req.Context(), exchangeTimeout)
		defer cancel()
		keys, err := provider.Retrieve(ctx)
		if err != nil {
			kind := fault.Unavailable
			if answered, ok := errors.AsType[httpError](err); ok && answered.HTTPStatusCode() >= 400 {
				kind = fault.KindOfHTTP(answered.HTTPStatusCode())
			}
			return fault.New(kind, "cannot get AWS credentials: %w", err)
		}
		hash, err := hashBody(req)
		if err != nil {
			return err
		}
		return signer.SignHTTP(ctx, keys, req, hash, cmp.Or(config.GetService(), "execute-api"), config.GetRegion(), time.Now())
	}
}

type httpError interface {
	error
	HTTPStatusCode() int
}

func (c Credentials) awsIdentity(config *configv1.AwsAuth) (aws.CredentialsProvider, error) {
	options := []func(*awsconfig.LoadOptions) error{awsconfig.WithRegion(config.GetRegion())}
	if config.GetAccessKeyId() != "" {
		options = append(options, awsconfig.WithCredentialsProvider(aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			secret, err := c.Read(config.GetSecretAccessKey().GetSecret())
			// Expiring has the secret read again.
			return aws.Credentials{AccessKeyID: config.GetAccessKeyId(), SecretAccessKey: secret, CanExpire: true, Expires: time.Now()}, err
		})))
	}
	own, err := awsconfig.LoadDefaultConfig(context.Background(), options...)
	if err != nil || config.GetRoleArn() == "" {
		return own.Credentials, err
	}
	role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(own, func(o *sts.Options) {
		if url := config.GetStsUrl(); url != "" {
			o.BaseEndpoint = &url
		}
	}), config.GetRoleArn(), func(o *stscreds.AssumeRoleOptions) {
		if o.RoleSessionName = "incidentmesh"; config.GetExternalId() != "" {
			o.ExternalID = new(config.GetExternalId())
		}
	})
	issued := rotation{redactor: c.Redactor}
	return aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		keys, err := role.Retrieve(ctx)
		issued.next(keys.SecretAccessKey, keys.SessionToken)
		return keys, err
	}), func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute }), nil
}

func hashBody(req *http.Request) (string, error) {
	hash := sha256.New()
	if req.GetBody != nil {
		body, err := req.GetBody()
		if err != nil {
			return "", err
		}
		if _, err := io.Copy(hash, body); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
