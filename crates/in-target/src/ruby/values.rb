# frozen_string_literal: true

module Casebook
  # Values as DAP variables. The work is bounded by what is shown, not by the size of the value.
  class Values
    TEXT_CHARS = 4000
    LINE_CHARS = 1000
    ITEMS = 30
    DEPTH = 3
    # A BasicObject has none of these, and any class may redefine them.
    CLASS, METHOD, FIELDS, FIELD = %i[class method instance_variables instance_variable_get]
                                   .map { |name| Kernel.instance_method(name) }
    MAIN = TOPLEVEL_BINDING.receiver

    def self.complaint(error)
      "#{error.class}: #{message(error)}"
    end

    # Ruby 3.1 appends a picture of the source line, and Ruby 3.4 draws one for a syntax error.
    def self.message(error)
      text = error.message.to_s.dup.force_encoding('UTF-8').scrub
      return text[/\^~* (.+)/, 1] || text.lines.first.to_s.chomp.sub(/\A\S+:\d+: /, '') if SyntaxError === error

      text.sub(/\n\n.*\n *\^+(?=\n|\z)/, '')
    rescue StandardError
      '(its message cannot be read)'
    end

    # The block gives a value the number by which its parts can be asked for.
    def initialize(&register)
      @register = register
    end

    def locals(binding)
      names = binding.local_variables.grep_v(/\A_\d\z/)
      pairs = names.map { |name| [name.to_s, binding.local_variable_get(name)] }
      receiver = binding.receiver
      pairs << ['self', receiver] unless MAIN.equal?(receiver)
      pairs + fields(receiver)
    end

    def parts(value, start, count)
      slice = ->(items) { items.lazy.drop(start).first(count) }
      case value
      when Array then (value[start, count] || []).map.with_index(start) { |item, at| [at.to_s, item] }
      when Hash then slice.call(value.each_pair).map { |key, item| [preview(key, 1), item] }
      else set?(value) ? slice.call(value).map.with_index(start) { |item, at| [at.to_s, item] } : members(value)
      end
    end

    def variable(name, value, text = preview(value))
      size = value.size if Array === value || Hash === value || set?(value)
      has_parts = size ? size.positive? : !(String === value) && members(value).any?
      { name: name, value: text, type: type(value), indexedVariables: size,
        variablesReference: has_parts ? @register.call(value) : 0 }
    end

    def text(value, context)
      return preview(value) unless String === value && context != 'watch'

      context == 'log' ? value : value.inspect
    end

    def type(value)
      owner = CLASS.bind_call(value)
      Frames::MODULE_NAME.bind_call(owner) || owner.to_s
    end

    def preview(value, depth = DEPTH)
      item = ->(one) { preview(one, depth - 1) }
      case value
      when String then value.size > TEXT_CHARS ? "#{value[0, TEXT_CHARS].inspect}…" : value.inspect
      when Exception then "#<#{type(value)}: #{Values.message(value)[0, TEXT_CHARS]}>"
      when Array then "[#{list(value, depth, &item)}]"
      when Hash
        pairs = list(value, depth) do |(key, one)|
          "#{Symbol === key ? "#{key.inspect[1..]}:" : "#{item.call(key)} =>"} #{item.call(one)}"
        end
        "{#{pairs}}"
      else
        return "Set[#{list(value, depth, &item)}]" if set?(value)
        return value.inspect.to_s[0, TEXT_CHARS] if describes_itself?(value)

        inside = list(members(value), depth) { |(name, one)| "#{name}=#{item.call(one)}" }
        "#<#{"#{type(value)} #{inside}".strip}>"
      end
    rescue StandardError, ScriptError, SystemStackError => e
      "#<#{type(value)}: inspect raised #{e.class}>"
    end

    private

    def set?(value)
      Object.const_defined?(:Set) && !Object.autoload?(:Set) && ::Set === value
    end

    def record?(value)
      Struct === value || (defined?(::Data.define) && ::Data === value)
    end

    def fields(value)
      names = FIELDS.bind_call(value).grep_v(/\A@__/)
      names.map { |name| [name.to_s, FIELD.bind_call(value, name)] }
    end

    def members(value)
      own = record?(value) ? value.to_h : {}
      own = { message: Values.message(value), cause: value.cause }.compact if Exception === value
      own.map { |name, item| [name.to_s, item] } + fields(value)
    end

    def describes_itself?(value)
      owner = METHOD.bind_call(value, :inspect).owner
      owner != Kernel && !(record?(value) && %w[Struct Data].include?(owner.name))
    rescue NameError
      false
    end

    def list(items, depth)
      return items.empty? ? '' : '…' if depth <= 0

      shown = []
      items.first(ITEMS).each { |item| shown << yield(item) if shown.sum(&:size) < LINE_CHARS }
      shown << "… #{items.size - shown.size} more" if items.size > shown.size
      shown.join(', ')
    end
  end
end
