// Package fail ends a benchmark at its first error, by a panic that lets
// deferred calls stop the servers.
package fail

type failure struct{ error }

// On ends the benchmark if err is not nil.
func On(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// Catch, when deferred, stores the error that ended the benchmark.
func Catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case failure:
		*err = p.error
	default:
		panic(p)
	}
}
