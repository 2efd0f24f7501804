package main

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"
)

func sendMessage(method, contextID string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":%q,"params":{"message":{"messageId":%q,"contextId":%q,"role":"ROLE_USER","parts":[{"text":"Why?"}]}}}`, method, rand.Text(), contextID)
}

func run(thread string) []byte {
	return fmt.Appendf(nil, `{"threadId":%q,"messages":[{"id":"1","role":"user","content":"Why?"}]}`, thread)
}

// chunkDelay is the time from an agent's write of a chunk to the caller's read of it.
func chunkDelay() (figures []figure) {
	const streams = 100
	s, stamp := start(serve, "agui: {url: $UPSTREAM/ticking}, limits: {concurrency: 256}"), regexp.MustCompile(`@(\d+)`)
	defer s.stop()
	for _, protocol := range []string{"agui", "a2a"} {
		delays := make([][]float64, streams)
		inParallel(streams, streams, func(i int) {
			time.Sleep(time.Duration(i) * chunkEvery / streams)
			body := map[string][]byte{"agui": run(rand.Text()), "a2a": sendMessage("SendStreamingMessage", rand.Text())}[protocol]
			resp, err := s.client.Do(s.request(http.MethodPost, "/v1/"+protocol, body))
			must(err)
			defer func() { must(resp.Body.Close()) }()
			for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
				for _, match := range stamp.FindAllStringSubmatch(lines.Text(), -1) {
					delays[i] = append(delays[i], milliseconds(time.Since(time.UnixMicro(get(strconv.ParseInt(match[1], 10, 64))))))
				}
			}
		})
		all := slices.Concat(delays...)
		if len(all) != streams*chunksInAStream {
			panic(fmt.Sprint(len(all), " chunks came"))
		}
		figures = append(figures, figure{protocol + ", median ms", percentile(all, 50)}, figure{protocol + ", p99 ms", percentile(all, 99)})
	}
	return figures
}
