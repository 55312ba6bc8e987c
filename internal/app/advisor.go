package app

import "decant/web"

func (a *App) wireAdvisor(*parts, *web.Config) error { return nil }
