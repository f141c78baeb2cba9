package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/wait"
)

// fetchSpacing is the least time between two fetches that succeed.
const fetchSpacing = time.Second

var (
	errUnknownKey   = errors.New("the token is signed with a key that the provider does not publish")
	errBadSignature = errors.New("the token's signature is wrong")
	errNoKeys       = errors.New("the broker cannot get the provider's keys; its log says why")
)

// keySet is a provider's public keys (JWKS).
//
// Logins fetch them, so nothing runs at rest and the provider may start after the broker. One
// login fetches at a time. It does so when the keys are old, or when its token has a key that they
// lack, which is how a rotation shows. Anybody can send such a token, so fetches are spaced out;
// a login waits for the next one, lest a good token be refused. While the provider fails, the last
// keys stay in use, and logins that they can judge wait for nobody else's fetch.
type keySet struct {
	read                            func(context.Context) ([]byte, error)
	refresh, minBackoff, maxBackoff time.Duration
	logger                          *zap.Logger

	latest atomic.Pointer[fetched]
	turn   wait.Turn // held by the login that fetches
}

// fetched is the state after one attempt. It is immutable.
type fetched struct {
	keys             []jose.JSONWebKey
	began            time.Time
	staleAt, notTill time.Time     // when another attempt is due, and when one is allowed
	backoff          time.Duration // zero unless the attempt failed
}

// loadKeySet reads a file at once, so that a wrong one stops the start.
func loadKeySet(o auth.OAuthOptions) (*keySet, error) {
	s, address := o.Settings, config.JWKSURL.Get(o.Settings)
	k := &keySet{
		refresh:    max(config.JWKSRefresh.Get(s), fetchSpacing),
		minBackoff: max(config.JWKSBackoff.Get(s), time.Millisecond), maxBackoff: config.JWKSMaxBackoff.Get(s),
		logger: o.Logger.With(zap.String("setting", s.Source(config.JWKSURL.Name()))), turn: wait.NewTurn(),
	}
	k.latest.Store(&fetched{})
	path, isFile := filePath(address)
	if !isFile {
		client, err := providerClient(o.Module)
		k.read = func(ctx context.Context) ([]byte, error) { return get(ctx, client, address) }
		return k, err
	}
	k.refresh, k.read = fetchSpacing, func(context.Context) ([]byte, error) { return readFile(path) }
	if _, err := k.fetchKeys(context.Background()); err != nil {
		return nil, fmt.Errorf("%s cannot be used: %w", s.Source(config.JWKSURL.Name()), err)
	}
	return k, nil
}

func get(ctx context.Context, client *http.Client, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request) //nolint:bodyclose // readAndClose does
	if err != nil {
		return nil, err
	}
	body, err := readAndClose(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the provider answered with status %d", response.StatusCode)
	}
	return body, err
}

// verify returns the payload if one of the provider's keys has signed it.
func (k *keySet) verify(ctx context.Context, signed *jose.JSONWebSignature) ([]byte, error) {
	arrived := time.Now()
	if state := k.latest.Load(); state.keys != nil && !arrived.Before(state.staleAt) && k.turn.TryTake() {
		k.fetchInTurn(ctx, arrived)
	}
	payload, err := k.latest.Load().verify(signed)
	// Without a key id, a new key looks like a wrong signature.
	if err == nil || errors.Is(err, errBadSignature) && signed.Signatures[0].Header.KeyID != "" {
		return payload, err
	}
	if k.turn.TakeWithin(ctx) == nil {
		k.fetchInTurn(ctx, arrived)
	}
	return k.latest.Load().verify(signed)
}

// fetchInTurn makes sure of an attempt since a login arrived, unless the provider is
// left alone for longer than a login should wait. It gives the turn back.
func (k *keySet) fetchInTurn(ctx context.Context, arrived time.Time) {
	defer k.turn.Give()
	last := k.latest.Load()
	pause := time.Until(last.notTill)
	if last.began.After(arrived) || pause > fetchSpacing || wait.Sleep(ctx, pause) != nil {
		return
	}
	began := time.Now()
	keys, err := k.fetchKeys(ctx)
	switch now := time.Now(); {
	case err == nil:
		k.latest.Store(&fetched{keys: keys, began: began, staleAt: now.Add(k.refresh), notTill: now.Add(fetchSpacing)})
	case ctx.Err() == nil:
		k.logger.Warn("cannot get the OAuth provider's keys; any from before stay in use", zap.Error(err))
		backoff := max(min(2*last.backoff, k.maxBackoff), k.minBackoff)
		// Its end stands for its beginning, so that the logins in line do not each wait out a timeout.
		retry := now.Add(backoff)
		k.latest.Store(&fetched{keys: last.keys, began: now, staleAt: retry, notTill: retry, backoff: backoff})
	}
}

// fetchKeys passes over keys that are not for signatures, or of kinds unknown here, as RFC 7517 asks.
func (k *keySet) fetchKeys(ctx context.Context) ([]jose.JSONWebKey, error) {
	text, err := k.read(ctx)
	if err != nil {
		return nil, err
	}
	var set struct{ Keys []json.RawMessage }
	if err := json.Unmarshal(text, &set); err != nil || set.Keys == nil {
		return nil, errors.New(`it is not a JSON Web Key Set, such as {"keys": [...]}`)
	}
	keys := []jose.JSONWebKey{} // a provider may withdraw them all
	for _, encoded := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(encoded) == nil && (key.Use == "" || key.Use == "sig") {
			if public := key.Public(); public.Valid() {
				keys = append(keys, public)
			}
		}
	}
	return keys, nil
}

func (f *fetched) verify(signed *jose.JSONWebSignature) ([]byte, error) {
	if f.keys == nil {
		return nil, errNoKeys
	}
	header, failure := signed.Signatures[0].Header, errUnknownKey
	for _, key := range f.keys {
		if header.KeyID != "" && header.KeyID != key.KeyID {
			continue
		}
		if failure = errBadSignature; key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		if payload, err := signed.Verify(key); err == nil {
			return payload, nil
		}
	}
	return nil, failure
}
