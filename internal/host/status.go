package host

import (
	"context"
	"errors"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/incidentmesh/incidentmesh/internal/fault"
)

// toStatus is the one place where an error becomes a gRPC status. The text of
// an error that is not a fault goes to the log, not to the caller.
func (e *Env) toStatus(ctx context.Context, method string, err error) error {
	if f, ok := errors.AsType[*fault.Error](err); ok {
		st := status.New(codeOf(f.Kind), e.Redactor.String(err.Error()))
		if f.RetryAfter > 0 {
			if detailed, err := st.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(f.RetryAfter)}); err == nil {
				st = detailed
			}
		}
		return st.Err()
	}
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return status.FromContextError(err).Err()
	}
	e.Logger.ErrorContext(ctx, "a call failed", "method", method, "error", err)
	return status.Error(codes.Internal, "internal error; the service's log has the cause")
}

// HTTPStatus is the status for a fault in a plain handler, as the gateway would give it.
func HTTPStatus(err error) int {
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return runtime.HTTPStatusFromCode(codeOf(f.Kind))
	}
	return http.StatusInternalServerError
}

func codeOf(kind fault.Kind) codes.Code {
	switch kind {
	case fault.Unavailable:
		return codes.Unavailable
	case fault.Invalid:
		return codes.InvalidArgument
	case fault.NotFound:
		return codes.NotFound
	case fault.Unauthenticated:
		return codes.Unauthenticated
	case fault.Denied:
		return codes.PermissionDenied
	case fault.Refused:
		return codes.FailedPrecondition
	case fault.Unsupported:
		return codes.Unimplemented
	default:
		return codes.Internal
	}
}
