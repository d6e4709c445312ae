;;; skillsd.el --- Agent Skills through Eglot  -*- lexical-binding: t; -*-

;; Version: 0.1.0
;; Package-Requires: ((emacs "30.1"))
;; Keywords: convenience, tools

;;; Commentary:

;; Turn on `skillsd-mode'.  Then `/' completes a skill in Markdown files,
;; `eglot-code-actions' expands it, and the mode line names the skills that the
;; current file activates.  `skillsd-insert', `skillsd-preview' and
;; `skillsd-run' work in any buffer.
;;
;; Eglot allows one server per buffer.  So skillsd manages only prose buffers,
;; under a separate project object.  For other files it receives only the
;; didOpen and didClose notifications.

;;; Code:

(require 'cl-lib)
(require 'eglot)
(require 'project)

(defgroup skillsd nil
  "Agent Skills."
  :group 'tools)

(defcustom skillsd-program "skillsd"
  "The name or absolute path of the skillsd executable."
  :type 'string
  :risky t)

(defcustom skillsd-lsp-arguments nil
  "Additional arguments for `skillsd lsp', such as (\"--dir\" \"/my/skills\")."
  :type '(repeat string)
  :risky t)

(defcustom skillsd-prose-files "\\.\\(?:md\\|markdown\\|mdc\\|mdx\\|prompt\\)\\'"
  "Regexp matching the files in which skills are completed and checked."
  :type 'regexp)

(defvar skillsd-mode)

;;;; One server for each project

(defclass skillsd-server (eglot-lsp-server)
  ((active-by-uri :initform (make-hash-table :test #'equal)
                  :reader skillsd--active-by-uri
                  :documentation "The active skills of each open file, by URI."))
  :documentation "A connection to `skillsd lsp'.")

(defvar skillsd--servers (make-hash-table :test #'equal)
  "The most recently started server for each root directory.")

(defvar-local skillsd--root nil
  "The root directory of the server that this buffer is attached to.")

(defvar-local skillsd--uri nil
  "The URI of this buffer's file.")

(defvar-local skillsd--managed nil
  "Non-nil if Eglot should manage this buffer with the skillsd server.")

(cl-defmethod project-root ((project (head skillsd)))
  "Return the root directory of PROJECT."
  (cdr project))

(defun skillsd--find-project (_directory)
  "Return a project object for Eglot that no other server shares."
  (and eglot-lsp-context skillsd--managed (cons 'skillsd skillsd--root)))

(defun skillsd--find-root ()
  "Return the directory where skill discovery starts for the current buffer."
  (or skillsd--root
      (let ((project (project-current)))
        (file-name-as-directory
         (file-truename (if project (project-root project) default-directory))))))

(defun skillsd--get-running-server (root)
  "Return the server for ROOT if it is running, even if not yet initialized."
  (let ((server (gethash root skillsd--servers)))
    (and server (jsonrpc-running-p server) server)))

(defun skillsd--get-initialized-server (root)
  "Return the server for ROOT if it is running and initialized."
  (let ((server (skillsd--get-running-server root)))
    (and server (eglot--capabilities server) server)))

(defun skillsd--start-server (root)
  "Start a server for ROOT asynchronously, unless one is running."
  (unless (skillsd--get-running-server root)
    (let ((program (executable-find skillsd-program))
          (eglot-sync-connect nil)
          (inhibit-message t))
      (unless program
        (user-error
         (concat "Executable %S not found.  Run `pipx install .' in a clone of skillsd, "
                 "or set `skillsd-program'")
         skillsd-program))
      (skillsd--add-server-hooks)
      (with-temp-buffer
        (eglot '(text-mode) (cons 'skillsd root) 'skillsd-server
               `(,program "lsp" ,@skillsd-lsp-arguments) '("markdown"))))))

(defun skillsd--ensure-server ()
  "Return the current buffer's initialized server, starting it if necessary."
  (when (file-remote-p default-directory)
    (user-error "skillsd does not support the remote directory %s.  Use a local buffer"
                default-directory))
  (let ((root (skillsd--find-root)))
    (skillsd--start-server root)
    (while (and (skillsd--get-running-server root)
                (not (skillsd--get-initialized-server root)))
      (accept-process-output nil 0.05))
    (or (skillsd--get-initialized-server root)
        (user-error "`skillsd lsp' failed to start in %s.  Run `skillsd doctor' for details"
                    root))))

(defun skillsd--add-server-hooks ()
  "Add the hooks that track server starts, including restarts after a crash."
  (add-hook 'eglot-server-initialized-hook #'skillsd--register-server)
  (add-hook 'eglot-connect-hook #'skillsd--report-open-files))

(defun skillsd--register-server (server)
  "Store SERVER under its root directory if it is a `skillsd-server'."
  (when (cl-typep server 'skillsd-server)
    (puthash (project-root (eglot--project server)) server skillsd--servers)))

(defun skillsd--report-open-files (server)
  "Send didOpen to SERVER for each open file that is attached to it."
  (dolist (buffer (buffer-list))
    (with-current-buffer buffer
      (when (and skillsd--root (eq server (gethash skillsd--root skillsd--servers)))
        (skillsd--send-did-open)))))

;;;; Tracking open files

(defun skillsd--has-other-server-p ()
  "Return non-nil if this major mode's hooks start a language server."
  (cl-loop for mode in (derived-mode-all-parents major-mode)
           for hook = (intern-soft (format "%s-hook" mode))
           thereis (and hook (boundp hook)
                        (cl-intersection '(eglot-ensure lsp lsp-deferred)
                                         (ensure-list (symbol-value hook))))))

(defun skillsd--should-manage-p ()
  "Return non-nil for a SKILL.md, and for other prose that has no server."
  (let ((case-fold-search t))
    (and (derived-mode-p 'text-mode)
         (string-match-p skillsd-prose-files buffer-file-name)
         (not (eglot-managed-p))
         (or (string-match-p "/SKILL\\.md\\'" buffer-file-name)
             (not (or (skillsd--has-other-server-p)
                      (cl-some #'eglot--languageId
                               (gethash (project-current) eglot--servers-by-project))))))))

(defun skillsd--attach-buffer ()
  "Attach the current buffer to its project's server, starting it if necessary."
  (when (and buffer-file-name (not skillsd--root) (not (file-remote-p buffer-file-name))
             ;; Diff modes give hidden buffers a file name to select their major mode.
             (not (string-prefix-p " " (buffer-name))))
    (setq skillsd--managed (skillsd--should-manage-p))
    (when (or skillsd--managed (project-current))
      (setq skillsd--root (skillsd--find-root)
            skillsd--uri (eglot-path-to-uri buffer-file-name))
      (add-hook 'project-find-functions #'skillsd--find-project -90 t)
      (add-hook 'completion-at-point-functions #'skillsd--complete-name -90 t)
      (add-hook 'kill-buffer-hook #'skillsd--detach-buffer nil t)
      (add-hook 'change-major-mode-hook #'skillsd--detach-buffer nil t)
      (add-hook 'after-set-visited-file-name-hook #'skillsd--reattach-buffer -90 t)
      (skillsd--send-did-open)
      ;; A missing server must not stop a file from opening.
      (condition-case error-data (skillsd--start-server skillsd--root)
        (error (message "%s" (error-message-string error-data)))))))

(defun skillsd--reattach-buffer ()
  "Reattach the current buffer after its visited file name has changed."
  (skillsd--detach-buffer)
  (when skillsd-mode (skillsd--attach-buffer)))

(defun skillsd--send-notification (method &rest fields)
  "Send the notification METHOD with FIELDS for the current file.
Do nothing if Eglot manages the buffer, because Eglot then sends it."
  (when-let* (((not skillsd--managed))
              (server (skillsd--get-initialized-server skillsd--root)))
    (jsonrpc-notify server method `(:textDocument (:uri ,skillsd--uri ,@fields)))))

(defun skillsd--send-did-open ()
  "Send didOpen for the current file, with no text: only its path is needed."
  (skillsd--send-notification :textDocument/didOpen :languageId "source" :version 0 :text ""))

(defun skillsd--detach-buffer ()
  "Send didClose for the current file, and clear the buffer's skillsd state."
  (skillsd--send-notification :textDocument/didClose)
  (setq skillsd--root nil skillsd--uri nil skillsd--managed nil))

(cl-defmethod eglot-handle-notification
  ((server skillsd-server) (_method (eql skillsd/activeSkills)) &key uri skills)
  "Store SKILLS on SERVER as the active skills of the file URI."
  (if (seq-empty-p skills)
      (remhash uri (skillsd--active-by-uri server))
    (puthash uri skills (skillsd--active-by-uri server)))
  (force-mode-line-update t))

(cl-defmethod eglot-handle-notification
  ((_server skillsd-server) (_method (eql skillsd/didChangeSkills)) &rest _params)
  "Ignore the notification, because this client caches no skill list.")

(defun skillsd-active-skills ()
  "Return (NAME . REASON) for each skill that the current file activates."
  (when-let* ((server (skillsd--get-running-server skillsd--root)))
    (seq-map (lambda (skill) (cons (plist-get skill :name) (plist-get skill :reason)))
             (gethash skillsd--uri (skillsd--active-by-uri server)))))

(defun skillsd--format-lighter ()
  "Return the mode line text that lists the active skills."
  (when-let* ((skills (skillsd-active-skills)))
    (let ((names (truncate-string-to-width (mapconcat #'car skills ",") 30 nil nil t))
          (reasons (mapconcat (lambda (skill) (format "%s: %s" (car skill) (cdr skill)))
                              skills "\n")))
      (propertize (format " Skills[%s]" (string-replace "%" "%%" names)) 'help-echo reasons))))

(defun skillsd--complete-name ()
  "Complete \"/name\" with Eglot, treating only the name as the symbol at point."
  (when (and skillsd--managed (eglot-managed-p)
             (looking-back "\\(?:^\\|[ \t]\\)/[^ \t\n/]*" (line-beginning-position)))
    (with-syntax-table (make-syntax-table (syntax-table))
      (modify-syntax-entry ?/ ".")
      (dolist (character '(?: ?- ?_ ?.))
        (modify-syntax-entry character "_"))
      (eglot-completion-at-point))))

;;;; Requests

(cl-defmethod eglot-handle-request
  ((_server skillsd-server) (_method (eql window/showMessageRequest))
   &key message actions &allow-other-keys)
  "Prompt with MESSAGE for one of ACTIONS, and return the selected action.
An empty answer or a quit selects none, which denies an approval request."
  (let* ((titles (seq-map (lambda (action) (plist-get action :title)) actions))
         (enable-recursive-minibuffers t)
         (title (condition-case nil
                    (completing-read (concat message "\nAnswer: ") titles nil t)
                  (quit nil))))
    (and (member title titles) (list :title title))))

(defun skillsd--execute-command (server command argument on-result &optional on-error)
  "Send COMMAND with ARGUMENT to SERVER, and return the request's id.
Call ON-RESULT with the result, or ON-ERROR with the error message."
  (jsonrpc-async-request
   server :workspace/executeCommand `(:command ,command :arguments [,argument])
   :timeout nil
   :success-fn on-result
   :error-fn (lambda (error-data)
               (funcall (or on-error (lambda (text) (message "skillsd: %s" text)))
                        (plist-get error-data :message))))
  (jsonrpc--next-request-id server))

(cl-defmethod eglot-execute ((server skillsd-server) action)
  "Run ACTION on SERVER without blocking, since a skill's commands may be slow."
  (let ((command (plist-get action :command))
        (argument (seq-first (or (plist-get action :arguments) [nil]))))
    (pcase command
      ("skillsd.showPreview" (skillsd--show-preview server argument))
      ("skillsd.expand" (skillsd--execute-command server command argument #'ignore))
      (_ (cl-call-next-method)))))

(defun skillsd--read-invocation ()
  "Prompt for a skill and its arguments, and return them as \"/name args\"."
  (let* ((skills (seq-map (lambda (skill) (cons (plist-get skill :name) skill))
                          (jsonrpc-request (skillsd--ensure-server) :workspace/executeCommand
                                           '(:command "skillsd.list" :arguments [(:for "user")]))))
         (get-field (lambda (name key) (plist-get (cdr (assoc name skills)) key)))
         (completion-extra-properties
          (list :annotation-function
                (lambda (name)
                  (concat "  " (truncate-string-to-width
                                (string-clean-whitespace (funcall get-field name :description))
                                80 nil nil t)))))
         (name (if skills
                   (completing-read "Skill: " skills nil t)
                 (user-error "No user-invocable skills in %s.  Create one with `skillsd new'"
                             (skillsd--find-root))))
         (hint (or (funcall get-field name :argument_hint) "")))
    (string-trim
     (format "/%s %s" name
             (read-string (format "Arguments (%s): " (if (equal hint "") "optional" hint)))))))

(defun skillsd--display-text (name text)
  "Display TEXT, read-only, in the buffer NAME."
  (with-current-buffer (get-buffer-create name)
    (special-mode)
    (visual-line-mode)
    (let ((inhibit-read-only t))
      (erase-buffer)
      (save-excursion (insert text)))
    (display-buffer (current-buffer))))

(defun skillsd--show-preview (server argument)
  "Request a preview of ARGUMENT from SERVER, and display it."
  (skillsd--execute-command
   server "skillsd.preview" argument
   (lambda (rendered)
     (skillsd--display-text "*Skill Preview*" (plist-get rendered :full_text)))))

;;;###autoload
(defun skillsd-preview (invocation)
  "Preview INVOCATION, such as \"/fix-issue 12\", without running its commands."
  (interactive (list (skillsd--read-invocation)))
  (skillsd--show-preview (skillsd--ensure-server) (list :invocation invocation)))

;;;###autoload
(defun skillsd-insert (invocation)
  "Render INVOCATION, running its commands, and insert the text at point."
  (interactive (progn (barf-if-buffer-read-only) (list (skillsd--read-invocation))))
  (let ((marker (point-marker)))
    (skillsd--execute-command
     (skillsd--ensure-server) "skillsd.render" (list :invocation invocation)
     (lambda (rendered)
       (let ((text (plist-get rendered :full_text))
             (buffer (marker-buffer marker)))
         (if (or (not buffer) (buffer-local-value 'buffer-read-only buffer))
             (skillsd--display-text "*Skill*" text)
           (with-current-buffer buffer
             (undo-boundary)
             (if (= (point) marker)
                 (insert text)
               (save-excursion (without-restriction (goto-char marker) (insert text))))))
         (seq-doseq (note (plist-get rendered :notes))
           (message "skillsd: %s" note)))))))

;;;; Runs

(defvar-local skillsd--run-request nil
  "The (SERVER . REQUEST-ID) of this buffer's run, or nil once it has ended.")

(defvar-keymap skillsd-run-mode-map
  "C-c C-k" #'skillsd-stop)

(define-derived-mode skillsd-run-mode special-mode "Skill Run"
  "Major mode for the output of a skill run.
\\<skillsd-run-mode-map>\\[skillsd-stop] stops the run."
  (visual-line-mode)
  (setq mode-line-process '(skillsd--run-request ":running"))
  (add-hook 'kill-buffer-hook #'skillsd-stop nil t))

(defvar skillsd--run-buffers (make-hash-table :test #'equal)
  "The output buffer of each run in progress, by run id.")

(defvar skillsd--run-count 0
  "The number of runs started, used to generate run ids.")

(defun skillsd--append-run-output (id text)
  "Append TEXT to the output buffer of the run ID.
A window whose point is at the end scrolls with the output."
  (let ((buffer (gethash id skillsd--run-buffers)))
    (when (buffer-live-p buffer)
      (with-current-buffer buffer
        (let ((inhibit-read-only t))
          (save-excursion (goto-char (point-max)) (insert-before-markers text)))))))

(cl-defmethod eglot-handle-notification
  ((_server skillsd-server) (_method (eql skillsd/runEvent)) &key id text &allow-other-keys)
  "Append TEXT to the output of the run ID."
  (skillsd--append-run-output id text))

;;;###autoload
(defun skillsd-run (invocation)
  "Run INVOCATION with the configured model, streaming to a new buffer."
  (interactive (list (skillsd--read-invocation)))
  (let* ((server (skillsd--ensure-server))
         (id (number-to-string (cl-incf skillsd--run-count)))
         (buffer (puthash id (generate-new-buffer "*Skill Run*") skillsd--run-buffers))
         (finish-run (lambda (status-line)
                       (skillsd--append-run-output id (format "\n\n%s\n" status-line))
                       (remhash id skillsd--run-buffers)
                       (when (buffer-live-p buffer)
                         (with-current-buffer buffer (setq skillsd--run-request nil))))))
    (with-current-buffer buffer
      (skillsd-run-mode)
      (skillsd--append-run-output id (concat invocation "\n\n"))
      (setq skillsd--run-request
            (cons server (skillsd--execute-command
                          server "skillsd.run" (list :invocation invocation :id id)
                          (lambda (result)
                            (funcall finish-run
                                     (pcase (plist-get result :stop_reason)
                                       ("max_tokens" "Cut short.")
                                       ("refusal" "The model declined to answer.")
                                       (_ "Done."))))
                          (lambda (text) (funcall finish-run (concat "Stopped: " text)))))))
    (pop-to-buffer buffer)))

(defun skillsd-stop ()
  "Cancel the run whose output is in the current buffer."
  (interactive nil skillsd-run-mode)
  (when (and skillsd--run-request (jsonrpc-running-p (car skillsd--run-request)))
    (jsonrpc-notify (car skillsd--run-request) :$/cancelRequest
                    (list :id (cdr skillsd--run-request)))))

;;;; The mode

;;;###autoload
(define-minor-mode skillsd-mode
  "Complete and check Agent Skills, and show those that each file activates."
  :global t
  :lighter (:eval (skillsd--format-lighter))
  (if skillsd-mode
      (progn
        ;; Eglot ignores `fundamental-mode'.  Appended, so any Markdown mode takes precedence.
        (add-to-list 'auto-mode-alist (cons skillsd-prose-files 'text-mode) t)
        ;; Must run before Eglot's hook function, which looks up the buffer's project.
        (add-hook 'after-change-major-mode-hook #'skillsd--attach-buffer -90))
    (setq auto-mode-alist (delete (cons skillsd-prose-files 'text-mode) auto-mode-alist))
    (remove-hook 'after-change-major-mode-hook #'skillsd--attach-buffer)
    (dolist (root (hash-table-keys skillsd--servers))
      (when-let* ((server (skillsd--get-running-server root)))
        (with-demoted-errors "skillsd: %s" (eglot-shutdown server))))
    (clrhash skillsd--servers))
  (dolist (buffer (buffer-list))
    (with-current-buffer buffer
      (if skillsd-mode (skillsd--attach-buffer) (skillsd--detach-buffer)))))

(provide 'skillsd)
;;; skillsd.el ends here
