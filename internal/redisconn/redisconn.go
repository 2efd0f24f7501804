// Package redisconn opens a Redis client for a standalone server, Sentinel or Cluster.
package redisconn

import (
	"errors"
	"fmt"
	"net/url"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// go-redis has one logger for the process, which writes each failed dial past
// ours. The same errors reach its callers.
func init() { logging.Disable() }

// Open returns a client that connects when it is first used, and whose calls
// end with their context.
func Open(mode, rawURL string) (redis.UniversalClient, error) {
	switch mode {
	case "", "standalone":
		options, err := redis.ParseURL(rawURL)
		if err != nil {
			return nil, badURL(err)
		}
		options.ContextTimeoutEnabled = true
		return redis.NewClient(options), nil
	case "sentinel":
		options, err := redis.ParseFailoverURL(rawURL)
		if err != nil {
			return nil, badURL(err)
		}
		options.ContextTimeoutEnabled = true
		return redis.NewFailoverClient(options), nil
	case "cluster":
		options, err := redis.ParseClusterURL(rawURL)
		if err != nil {
			return nil, badURL(err)
		}
		options.ContextTimeoutEnabled = true
		return redis.NewClusterClient(options), nil
	default:
		return nil, fmt.Errorf("REDIS_MODE is %q; use standalone, sentinel or cluster", mode)
	}
}

func badURL(err error) error {
	if _, quotesURL := errors.AsType[*url.Error](err); quotesURL {
		// Its text would show the password.
		return errors.New("REDIS_URL is not a URL such as redis://:password@host:6379; escape special characters in the password")
	}
	return fmt.Errorf("REDIS_URL: %w", err)
}
