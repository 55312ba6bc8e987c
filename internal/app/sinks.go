package app

// SinkFlags say where sinks may write.
type SinkFlags struct{}

func (a *App) wireSinks(*parts) error { return nil }
