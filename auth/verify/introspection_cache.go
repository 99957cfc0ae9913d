package verify

import (
	"crypto/sha256"
	"sync"
	"time"
)

const maxCachedAnswerBytes = 16 << 20

// An answerCache keeps introspection responses under the hashes of their tokens.
// They stay encoded, so no two requests share a map that a handler might change.
type answerCache struct {
	lifetime time.Duration

	mu      sync.Mutex
	answers map[[sha256.Size]byte]cachedAnswer
	bytes   int
}

type cachedAnswer struct {
	body  string
	until time.Time
}

func (c *answerCache) get(token string) ([]byte, bool) {
	key := sha256.Sum256([]byte(token))
	c.mu.Lock()
	defer c.mu.Unlock()
	answer := c.answers[key]
	return []byte(answer.body), time.Now().Before(answer.until)
}

func (c *answerCache) put(token string, body []byte) {
	if c.lifetime <= 0 {
		return
	}
	key := sha256.Sum256([]byte(token))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.answers == nil {
		c.answers = map[[sha256.Size]byte]cachedAnswer{}
	}
	c.bytes += len(body) - len(c.answers[key].body)
	c.answers[key] = cachedAnswer{string(body), time.Now().Add(c.lifetime)}
	// Evicting at random costs a live token no more than one question.
	for victim, answer := range c.answers {
		if c.bytes <= maxCachedAnswerBytes {
			break
		}
		c.bytes -= len(answer.body)
		delete(c.answers, victim)
	}
}
