package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzhttp"
)

//go:embed web
var web embed.FS

const pageFile = "index.html"

// policy lets the page load its own files and call its own relay, and nothing
// else. With no Trusted Types policy, the browser refuses any string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// The system's own table can be wrong about JavaScript, and browsers then refuse it.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

type site struct {
	files   map[string][]byte
	version string
}

// loadSite lists every file in the page, so that a browser fetches all at once.
var loadSite = sync.OnceValue(func() site {
	var listed struct{ Styles, Modules []string }
	files, hash := map[string][]byte{}, sha256.New()
	err := fs.WalkDir(web, "web", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := web.ReadFile(name)
		name = strings.TrimPrefix(name, "web/")
		files[name] = data
		hash.Write(data)
		switch path.Ext(name) {
		case ".css":
			listed.Styles = append(listed.Styles, name)
		case ".js":
			listed.Modules = append(listed.Modules, name)
		}
		return err
	})
	var page bytes.Buffer
	if err == nil {
		err = template.Must(template.New(pageFile).Parse(string(files[pageFile]))).Execute(&page, listed)
	}
	if err != nil {
		panic(err) // the files are part of the program
	}
	files[pageFile] = page.Bytes()
	return site{files, fmt.Sprintf("%.8x", hash.Sum(nil))}
})

// Version changes whenever any of the page's files does.
func Version() string { return loadSite().version }

// ServePage answers with the one page that shows every view. It holds no data.
func ServePage(w http.ResponseWriter, r *http.Request) { ServeAsset(w, r, pageFile) }

// ServeAsset answers with one of the page's files, or returns false if there is no such file.
func ServeAsset(w http.ResponseWriter, r *http.Request, name string) bool {
	data, found := loadSite().files[name]
	if !found {
		return false
	}
	header := w.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("Referrer-Policy", "same-origin") // an address may hold a token
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", `W/"`+Version()+`"`)
	gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
	}))(w, r)
	return true
}
