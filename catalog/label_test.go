package catalog

import "testing"

func TestSameHome(t *testing.T) {
	here := Home{Store: "/srv/a/decant-data/catalog.db", Folder: "decant-data", Host: "one", Listen: ":8199"}
	for name, test := range map[string]struct {
		other Home
		same  bool
	}{
		"the file was deleted":      {Home{Store: here.Store, Host: "one", Listen: ":1"}, true},
		"another working directory": {Home{Store: "/srv/b/decant-data/catalog.db", Folder: "decant-data", Host: "one", Listen: ":1"}, true},
		"a mistyped folder":         {Home{Store: "/typo/catalog.db", Host: "one", Listen: ":8199"}, true},
		"a neighbour":               {Home{Store: "/srv/b/catalog.db", Host: "one", Listen: ":1"}, false},
		"another container":         {Home{Store: here.Store, Folder: here.Folder, Host: "two", Listen: ":8199"}, false},
		"a label with no home":      {Home{}, false},
	} {
		if got := here.Same(test.other); got != test.same {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
